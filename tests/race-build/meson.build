# For `./dev race`. These are not meson's tests, since it would build them with all the others.

if get_option('examples')
  on_demand = {'build_by_default': false, 'implicit_include_directories': false}
  folder = '../../examples/libraries'
  # A name, its source, what else it needs, and its arguments.
  libraries = [
    ['sqlite', 'sqlite.c', [sqlite], ['extra', '--seeds', '10']],
    ['sqlite-wal', '../../findings/sqlite.c', [sqlite], ['--seeds', '4']],
    ['hiredis', 'hiredis.c', [hiredis, kv_objects['rebuilt']], ['careful', '--seeds', '8']],
    ['curl', 'curl.c', [libcurl, http_parser], ['--seeds', '10']],
    ['poll-server', 'poll_server_sim.c',
     [declare_dependency(link_with: static_library('poll-server-race', folder / 'poll_server.c',
        c_args: [race_args, '-Dmain=poll_server_main', '-Wno-missing-prototypes'],
        include_directories: public_includes,
        kwargs: on_demand))],
     ['--seeds', '20']],
  ]
  foreach library : libraries
    found = true
    foreach needed : library[2]
      found = found and needed.found()
    endforeach
    if found
      race_runs += {'libraries' / library[0]: [
        executable(library[0] + '-race', folder / library[1],
          dependencies: [library[2], edo_sim_race_dep],
          kwargs: on_demand),
        library[3], '--seed', '1']}
    endif
  endforeach
  race_runs += {'kv/seeds': [kv_race, '--quiet', '--seed', '1', '--seeds', '100', 'cluster']}
endif

logged = find_program('logged.sh')
runs = []
foreach name, command : race_runs
  runs += custom_target(output: name.replace('/', '-') + '.log',
    command: [logged, '@OUTPUT@', command],
    build_always_stale: true,
    build_by_default: false)
endforeach
alias_target('race-build', runs)
