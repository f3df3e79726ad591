cluster = declare_dependency(
  link_with: static_library('cluster', 'cluster.c',
    implicit_include_directories: false,
    dependencies: harness['sim'].partial_dependency(compile_args: true, includes: true)))

foreach name : ['crash', 'leaks', 'locals', 'node', 'scenario']
  programs += {'faults' / name: {'on': ['sim'], 'dependencies': cluster}}
endforeach
