foreach name : ['cluster', 'commands', 'node']
  test('kv' / name, python,
    args: ['-B', files('test_' + name + '.py')],
    env: {'EDO_KV': kv.full_path()},
    depends: kv,
    suite: 'real',
    timeout: test_timeout)
endforeach
