patch = find_program('patch', required: cmocka.found())
if not patch.found()
  subdir_done()
endif

subdir('patches')
zoo_sources = {
  'cores': files('cores/atomics.c', 'cores/locks.c', 'cores/main.c', 'cores/races.c',
    'cores/workers.c'),
  'kv': zoo_kv_sources,
  'services': files('services.c', 'catalog.c', 'feed.c', 'lease.c', 'ledger.c', 'primary.c',
    'rpc.c', 'stable.c', 'tickets.c', 'watch.c'),
}

# Each program is built as NAME, and with the race check as NAME-race. That cannot be combined with
# a sanitizer.
zoo_sanitized = get_option('b_sanitize') != 'none'
zoo_builds = {'': edo_sim_dep} + (zoo_sanitized ? {} : {'-race': edo_sim_race_dep})
zoo_programs = []
zoo_tested = []
foreach name, sources : zoo_sources
  foreach suffix, dependency : zoo_builds
    tested = suffix == '' or name == 'cores'
    program = executable(name + suffix, sources,
      build_by_default: tested and cmocka.found(),
      include_directories: name == 'kv' ? [all_includes, include_directories('../examples/kv')] : [],
      dependencies: dependency)
    zoo_programs += program
    zoo_tested += tested ? [program] : []
  endforeach
endforeach

# What `./dev zoo` builds.
alias_target('zoo-programs', zoo_programs)

# A sanitizer makes shrinking slow, and has nothing to say about the command or a copy of edo-kv.
if cmocka.found()
  test('zoo', find_program('python3'),
    args: ['-B', files('test_zoo.py'), zoo_sanitized ? 'Services' : []],
    env: {'ZOO_PROGRAMS': meson.current_build_dir(),
          'PYTHONPATH': meson.project_source_root() / 'tools'},
    depends: zoo_tested,
    suite: 'sim',
    timeout: test_timeout)
endif
