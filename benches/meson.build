workload_sources = files(
  'workloads/channels.c',
  'workloads/http.c',
  'workloads/main.c',
  'workloads/memory.c',
  'workloads/tasks.c')

# Static, as the peers are.
executable('bench-edo', workload_sources, dependencies: edo_static_dep)
executable('bench-edo-sim', workload_sources, 'workloads/cluster.c', dependencies: edo_sim_dep)
executable('bench-runner', 'runner.c', dependencies: edo_sim_dep)
