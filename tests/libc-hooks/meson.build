foreach name : ['clock', 'entropy', 'environment', 'machine', 'spurious_wakeup', 'strict']
  programs += {'libc-hooks' / name: {'on': ['sim']}}
endforeach
programs += {'libc-hooks/exit': {'on': ['sim'], 'with': files('output.c')}}
programs += {'libc-hooks/escape': {'on': ['sim'], 'with': files('next_symbol.c')}}

# It only reads symbols, so it serves a cross build too.
test('libc-hooks/exports', find_program('python3'),
  args: ['-B', files('test_exports.py')],
  env: {'ARCHIVE': libedo_sim.full_path(), 'CC': ' '.join(cc.cmd_array())},
  depends: libedo_sim,
  suite: 'unit',
  timeout: test_timeout)

# Other people's code, which reaches libc from shared libraries.
if not meson.is_cross_build()
  add_languages('cpp', native: false)
  namesakes = shared_library('namesakes', 'namesakes.c', include_directories: all_includes,
    c_args: cc.get_supported_arguments('-fsemantic-interposition'))
  programs += {'libc-hooks/libraries': {
    'on': ['sim'],
    'with': files('cxx_library.cpp'),
    'dependencies': [dependency('libcrypto'), dependency('uuid'),
                     declare_dependency(link_with: namesakes)]}}
endif
