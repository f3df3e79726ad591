workload_sources = files(
  'workloads/balance.c',
  'workloads/channels.c',
  'workloads/control.c',
  'workloads/files.c',
  'workloads/http.c',
  'workloads/main.c',
  'workloads/memory.c',
  'workloads/rings.c',
  'workloads/spawns.c',
  'workloads/tasks.c',
  'workloads/usage.c',
  'workloads/wakes.c')

executable('bench-edo', workload_sources, dependencies: edo_dep)
executable('bench-edo-sim', workload_sources, 'workloads/cluster.c', dependencies: edo_sim_dep)
counters = static_library('bench-counters', 'cores/clock.c', 'cores/lines.c',
  c_args: '-fno-sanitize=thread')
executable('bench-cores', workload_sources, link_whole: counters, dependencies: edo_static_dep)
executable('bench-load', 'load.c')
executable('bench-liburing', 'peers/liburing.c', dependencies: [liburing, threads])
executable('bench-libuv', 'peers/libuv.c', dependencies: [dependency('libuv'), threads])
executable('bench-runner', 'runner.c', dependencies: edo_sim_dep)
executable('bench-history', 'history.c', '../tests/sim/history/script.c', '../tests/sim/history/service.c',
  include_directories: all_includes,
  dependencies: edo_sim_dep)
