judge = executable('judge', 'judge.c', dependencies: edo_sim_dep)

foreach name : ['cluster', 'commands', 'kills', 'libraries', 'node']
  test('kv' / name, python,
    args: ['-B', files('test_' + name + '.py')],
    env: {'EDO_KV': kv.full_path(), 'EDO_KV_JUDGE': judge.full_path()},
    depends: [kv, judge],
    suite: 'real',
    timeout: test_timeout)
endforeach

kv_objects = {}
foreach backend, program : {'sim': kv_sim, 'rebuilt': kv_race}
  kv_objects += {backend: declare_dependency(
    link_with: static_library('kv-' + backend,
      objects: program.extract_objects(kv_names),
      build_by_default: false))}
endforeach
foreach name : ['disk', 'limits']
  programs += {'kv' / name: {'on': ['sim'], 'dependencies': cluster, 'by_backend': kv_objects}}
endforeach

foreach name, flags : {
  'seeds': ['--seeds', get_option('b_sanitize') == 'none' ? '300' : '40'],
  'canary': ['--seeds', '4', '--check-determinism', '--strict'],
}
  test('kv' / name, kv_sim,
    args: ['--quiet', '--seed', '1', flags, 'cluster'],
    suite: 'sim',
    priority: 1,
    timeout: test_timeout)
endforeach
