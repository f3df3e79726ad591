foreach name : ['copy', 'pool', 'reader', 'traffic', 'writer']
  programs += {'buffered' / name: {'on': both}}
endforeach
