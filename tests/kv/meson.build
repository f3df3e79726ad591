judge = executable('judge', 'judge.c', dependencies: edo_sim_dep)

foreach name : ['cluster', 'commands', 'kills', 'node']
  test('kv' / name, python,
    args: ['-B', files('test_' + name + '.py')],
    env: {'EDO_KV': kv.full_path(), 'EDO_KV_JUDGE': judge.full_path()},
    depends: [kv, judge],
    suite: 'real',
    timeout: test_timeout)
endforeach
