soak = executable('soak', 'soak.c', 'connection.c',
  include_directories: all_includes,
  implicit_include_directories: false,
  c_args: test_args,
  dependencies: heap)

test('soak', soak, args: ['2', '300'], suite: 'real', timeout: test_timeout)
