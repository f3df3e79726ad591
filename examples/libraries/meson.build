# Other people's libraries, unmodified, inside a run. An example is skipped without its library.

sqlite = dependency('sqlite3', required: false)
if sqlite.found()
  test('libraries/sqlite', find_program('test_sqlite.sh'),
    args: executable('sqlite-sim', 'sqlite.c', dependencies: [edo_sim_dep, sqlite]),
    suite: 'sim',
    timeout: 600)
endif
