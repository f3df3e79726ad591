foreach name : ['check', 'file', 'listener', 'provider', 'random', 'run', 'stream', 'task', 'time']
  programs += {'core' / name: {'on': both}}
endforeach
