foreach name : ['check', 'checksum', 'file', 'listener', 'log', 'provider', 'random', 'run',
                'stream', 'task', 'time']
  programs += {'core' / name: {'on': both}}
endforeach
