judge = executable('judge', 'judge.c', dependencies: edo_sim_dep)

foreach name : ['cluster', 'commands', 'kills', 'node']
  test('kv' / name, python,
    args: ['-B', files('test_' + name + '.py')],
    env: {'EDO_KV': kv.full_path(), 'EDO_KV_JUDGE': judge.full_path()},
    depends: [kv, judge],
    suite: 'real',
    timeout: test_timeout)
endforeach

programs += {'kv/disk': {
  'on': ['sim'],
  'with': files('../../examples/kv/bytes.c', '../../examples/kv/disk.c'),
  'dependencies': cluster,
}}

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
