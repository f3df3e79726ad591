foreach name : ['canary', 'cmocka', 'failure', 'replay', 'search', 'shrink', 'stream', 'sweep']
  programs += {'runner' / name: {'on': ['sim'], 'with': files('race.c'),
                                  'dependencies': name == 'cmocka' ? cmocka : []}}
endforeach

executable('race', 'race.c', 'race_main.c', dependencies: edo_sim_dep)
