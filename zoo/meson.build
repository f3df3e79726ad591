patch = find_program('patch', required: cmocka.found())
if not patch.found()
  subdir_done()
endif

zoo_services = executable('services',
  'services.c', 'catalog.c', 'feed.c', 'lease.c', 'ledger.c', 'primary.c', 'rpc.c', 'stable.c',
  'tickets.c', 'watch.c',
  build_by_default: cmocka.found(),
  dependencies: edo_sim_dep)

subdir('patches')
zoo_kv = executable('kv', zoo_kv_sources,
  build_by_default: cmocka.found(),
  include_directories: [all_includes, include_directories('../examples/kv')],
  dependencies: edo_sim_dep)

# What `./dev zoo` builds: every program that bugs.py names.
alias_target('zoo-programs', zoo_services, zoo_kv)

# A sanitizer makes shrinking slow, and has nothing to say about the command or a copy of edo-kv.
if cmocka.found()
  test('zoo', find_program('python3'),
    args: ['-B', files('test_zoo.py'), get_option('b_sanitize') == 'none' ? [] : 'Services'],
    env: {'ZOO_PROGRAMS': meson.current_build_dir()},
    depends: [zoo_services, zoo_kv],
    suite: 'sim',
    timeout: test_timeout)
endif
