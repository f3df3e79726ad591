cluster = declare_dependency(
  link_with: static_library('cluster', 'cluster.c',
    implicit_include_directories: false,
    dependencies: harness['sim'].partial_dependency(compile_args: true, includes: true)))

foreach name : ['correct', 'crash', 'inject', 'leaks', 'locals', 'node', 'scenario', 'steer', 'swarm']
  programs += {'faults' / name: {'on': ['sim'], 'dependencies': cluster}}
endforeach
programs += {'faults/families': {
  'on': ['sim'],
  'with': files('families_disk.c', 'families_net.c'),
  'dependencies': cluster,
}}
