# A user's program would need the same sanitizer, or an emulator.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  test('package', find_program('python3'),
    args: ['-B', files('test_package.py')],
    env: {'BUILD': meson.project_build_root(), 'CC': ' '.join(cc.cmd_array())},
    suite: 'package',
    timeout: test_timeout)
  test('package/memory', find_program('python3'),
    args: ['-B', files('test_memory.py')],
    env: {'BUILD': meson.project_build_root()},
    suite: 'package',
    timeout: test_timeout)
  test('package/sanitizers', find_program('python3'),
    args: ['-B', files('test_sanitizers.py')],
    env: {'BUILD': meson.project_build_root(), 'BACKTRACE_FLAGS': ' '.join(backtrace_flags)},
    suite: 'package',
    timeout: test_timeout)
endif
