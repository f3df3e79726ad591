foreach name : ['addresses', 'links', 'lookups_and_crashes', 'partitions', 'polling', 'ports', 'tcp',
                'tcp_timers', 'tcp_window', 'udp', 'vanish']
  programs += {'sim/net' / name: {'on': ['sim'], 'with': world}}
endforeach
