foreach name : ['address', 'unix', 'vectors']
  programs += {'net' / name: {'on': both}}
endforeach

foreach name : ['tcp', 'udp']
  programs += {'net' / name: {'on': both, 'with': files('own_network.c')}}
endforeach

foreach name : ['datagrams', 'nodes', 'timers']
  programs += {'net' / name: {'on': ['sim'], 'with': files('../world/world.c')}}
endforeach
