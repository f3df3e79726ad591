workload_sources = files(
  'workloads/balance.c',
  'workloads/buffered.c',
  'workloads/channels.c',
  'workloads/control.c',
  'workloads/datagrams.c',
  'workloads/descriptors.c',
  'workloads/files.c',
  'workloads/http.c',
  'workloads/main.c',
  'workloads/memory.c',
  'workloads/paths.c',
  'workloads/process.c',
  'workloads/rings.c',
  'workloads/spawns.c',
  'workloads/streams.c',
  'workloads/tasks.c',
  'workloads/usage.c',
  'workloads/values.c',
  'workloads/waits.c',
  'workloads/wakes.c')

if openssl.found()
  executable('bench-edo', workload_sources, 'workloads/tls.c', c_args: '-DWITH_TLS',
    dependencies: [edo_tls_dep, openssl])
else
  executable('bench-edo', workload_sources, dependencies: edo_dep)
endif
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
