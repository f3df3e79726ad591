# These need none of the peers, so every build has them as targets.
growth_sources = files('checks.c', 'disk.c', 'libc.c', 'main.c', 'network.c', 'nodes.c', 'programs.c', 'tasks.c')
executable('bench-growth', growth_sources,
  dependencies: [edo_sim_dep, cc.find_library('m')],
  build_by_default: get_option('benches'))
executable('bench-growth-race', growth_sources,
  dependencies: [edo_sim_race_dep, cc.find_library('m')],
  build_by_default: false)
