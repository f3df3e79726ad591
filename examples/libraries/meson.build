# Other people's libraries, unmodified, inside a run. An example is skipped without its library.

test_modes = find_program('test_modes.sh')

sqlite = dependency('sqlite3', required: false)
if sqlite.found()
  sqlite_sim = executable('sqlite-sim', 'sqlite.c', dependencies: [edo_sim_dep, sqlite])
  test('libraries/sqlite', test_modes,
    args: [sqlite_sim, '10', 'extra', 'off', 'EDO_ALWAYS("no acknowledged commit is lost") failed'],
    suite: 'sim',
    timeout: 600)
  sqlite_wal_sim = executable('sqlite-wal-sim', '../../findings/sqlite.c',
    dependencies: [edo_sim_dep, sqlite])
  # `./dev findings` hunts for its race.
  test('libraries/sqlite-wal', sqlite_wal_sim,
    args: ['--seed', '1', '--seeds', '4', '--check-determinism'],
    suite: 'sim',
    timeout: 600)
endif

hiredis = dependency('hiredis', required: false, include_type: 'system')
if hiredis.found()
  hiredis_sim = executable('hiredis-sim', 'hiredis.c',
    objects: kv_sim.extract_objects(kv_names),
    dependencies: [edo_sim_dep, hiredis])
  test('libraries/hiredis', test_modes,
    args: [hiredis_sim, '8', 'careful', 'resend', 'not linearizable'],
    suite: 'sim',
    timeout: 600)
endif

# The same source as an ordinary program, and with its main renamed as a node.
poll_server = executable('poll-server', 'poll_server.c')
test('libraries/poll-server', python,
  args: files('test_poll_server.py'),
  env: {'POLL_SERVER': poll_server.full_path()},
  depends: poll_server,
  suite: 'real',
  timeout: 120)
test('libraries/poll-server-sim',
  executable('poll-server-sim', 'poll_server_sim.c',
    link_with: static_library('poll-server', 'poll_server.c',
      c_args: ['-Dmain=poll_server_main', '-Wno-missing-prototypes']),
    dependencies: edo_sim_dep),
  args: ['--seed', '1', '--seeds', '20', '--check-determinism'],
  suite: 'sim',
  timeout: 600)

libcurl = dependency('libcurl', required: false)
if libcurl.found() and http_parser.found()
  test('libraries/curl',
    executable('curl-sim', 'curl.c', dependencies: [edo_sim_dep, libcurl, http_parser]),
    args: ['--seed', '1', '--seeds', '10', '--check-determinism'],
    suite: 'sim',
    timeout: 600)
endif
