cluster = declare_dependency(
  link_with: static_library('cluster', 'cluster.c',
    implicit_include_directories: false,
    dependencies: harness['sim'].partial_dependency(compile_args: true, includes: true)))

foreach name : ['correct', 'crash', 'goals', 'inject', 'leaks', 'locals', 'node', 'scenario',
                'steer', 'swarm']
  programs += {'faults' / name: {'on': ['sim'], 'dependencies': cluster}}
endforeach
programs += {'faults/families': {
  'on': ['sim'],
  'with': files('families_disk.c', 'families_net.c'),
  'dependencies': cluster,
}}

plain_tally = static_library('plain-tally', 'tally/server.c', 'tally/state.c',
  c_args: '-fcommon',
  override_options: ['b_lto=false'],
  dependencies: edo_sim_dep.partial_dependency(compile_args: true, includes: true))
target = run_command(cc.cmd_array(), '-dumpmachine', check: true).stdout().strip()
tally = custom_target(
  input: plain_tally,
  output: 'libtally.a',
  command: [edo_node_local, '@INPUT@', '@OUTPUT@'],
  env: {'CROSS_COMPILE': meson.is_cross_build() ? target + '-' : ''})
programs += {'faults/library': {
  'on': ['sim'],
  'dependencies': [cluster, declare_dependency(link_with: tally)],
}}

if not meson.is_cross_build()
  test('faults/tool', find_program('tool.sh'),
    args: [edo_node_local.full_path(), libedo_sim, cc.cmd_array()],
    suite: 'sim',
    protocol: 'tap',
    timeout: test_timeout)
endif
