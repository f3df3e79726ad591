cluster = declare_dependency(
  link_with: static_library('cluster', 'cluster.c',
    implicit_include_directories: false,
    dependencies: harness['sim'].partial_dependency(compile_args: true, includes: true)))
world = files('world.c')

programs += {
  'sim/reports': {'on': ['sim'], 'dependencies': cluster},
  'sim/scenario': {'on': ['sim'], 'dependencies': cluster},
  'sim/signals': {'on': ['sim'], 'with': files('host_only_calls.c')},
}

subdir('core')
subdir('fault')
subdir('net')
subdir('disk')
subdir('posix')
subdir('command')
subdir('history')
subdir('race')
subdir('runner')
