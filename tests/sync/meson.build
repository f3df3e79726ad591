sync_support = files('support.c')

foreach name : ['blocking', 'broadcast', 'chan', 'interval', 'joinset', 'locks', 'select', 'signals']
  programs += {'sync' / name: {'on': both, 'with': sync_support}}
endforeach
