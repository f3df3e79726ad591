foreach name : ['limits', 'lookup', 'process', 'scheduler']
  programs += {'real' / name: {'on': ['real']}}
endforeach
