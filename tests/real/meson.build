foreach name : ['driver', 'files', 'limits', 'lookup', 'process', 'scheduler']
  programs += {'real' / name: {'on': ['real']}}
endforeach
programs += {'real/memory': {'on': ['real'], 'edo': heap}}
