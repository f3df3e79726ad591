foreach name : ['calls', 'crash', 'descriptors', 'leaks', 'node', 'node_locals', 'workers']
  programs += {'sim/core' / name: {'on': ['sim'], 'dependencies': cluster}}
endforeach
programs += {'sim/core/account':
  {'on': ['sim'], 'with': [files('failed_allocations.c'), allocating], 'dependencies': cluster}}
openssl_errors = meson.is_cross_build() ? [] : declare_dependency(
  compile_args: '-DHAS_OPENSSL',
  dependencies: dependency('libcrypto'))
programs += {'sim/core/options':
  {'on': ['sim'], 'with': files('worker_locals.c'), 'dependencies': [cluster, openssl_errors]}}
programs += {'sim/core/moves': {'on': ['sim'], 'with': tasks}}
programs += {'sim/core/deadlock': {'on': ['sim'], 'with': tasks, 'dependencies': cluster}}
# Bound lazily, and with the optimizations that turn `count++` into one instruction.
stepped = shared_library('stepped', 'stepped.c', link_args: '-Wl,-z,lazy',
  override_options: ['optimization=2'], build_by_default: false)
programs += {'sim/core/stepping': {
  'on': ['sim'],
  'with': files('stalls.c'),
  'dependencies': declare_dependency(link_with: stepped, link_args: '-Wl,-z,lazy'),
}}
programs += {'sim/core/draws': {'on': ['sim'], 'with': files('alloc.c', 'range_tree.c')}}
programs += {'sim/core/blocking': {'on': ['sim'], 'with': files('spinning.c')}}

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
programs += {'sim/core/node_local_library': {
  'on': ['sim'],
  'dependencies': [cluster, declare_dependency(link_with: tally)],
}}

if not meson.is_cross_build()
  test('sim/core/node_local_tool', find_program('node_local_tool.sh'),
    args: [edo_node_local.full_path(), libedo_sim, cc.cmd_array()],
    suite: 'sim',
    protocol: 'tap',
    timeout: test_timeout)
endif

if not meson.is_cross_build()
  test('sim/core/redirects', find_program('python3'),
    args: [files('test_redirects.py'), libedo_sim, openssl.found() ? libedo_tls_sim : []],
    suite: 'sim')
endif
