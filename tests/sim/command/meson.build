# Binaries as nodes. Those are built as a distribution's would be, whatever this build's options.
foreign = {'override_options': ['b_sanitize=none', 'b_coverage=false', 'b_lundef=false'],
           'implicit_include_directories': false}
part_source = files('part.c')
part = shared_library('part', part_source, c_args: '-DVERSION=1', kwargs: foreign)
subdir('newer')
subjects_libraries = [part, shared_library('jemalloc', 'jemalloc.c', soversion: 2, kwargs: foreign)]
subject = executable('subject', 'subject.c',
  link_with: subjects_libraries,
  pie: true,
  export_dynamic: true,
  kwargs: foreign)
stripped = executable('stripped',
  objects: subject.extract_all_objects(recursive: false),
  link_with: subjects_libraries,
  link_args: '-s',
  pie: true,
  export_dynamic: true,
  kwargs: foreign)
run_by_test = [subject, newer_part, shared_module('plug_in', 'plug_in.c', kwargs: foreign)]
run_by_test += [
  stripped,
  executable('wayward', 'wayward.c', pie: true, export_dynamic: true, kwargs: foreign),
  executable('wayward-tls', 'wayward.c', c_args: '-DFIXED_TLS', pie: true, export_dynamic: true,
    kwargs: foreign),
  executable('wayward-inline', 'wayward.c', c_args: '-DINLINE', pie: true, kwargs: foreign),
  shared_module('wayward', 'wayward.c', c_args: '-DPLUG_IN', kwargs: foreign),
  shared_module('wayward-inline', 'wayward.c', c_args: ['-DPLUG_IN', '-DINLINE'], kwargs: foreign),
]
if not meson.is_cross_build()
  run_by_test += shared_module('throws', 'throws.cpp', kwargs: foreign)
endif

programs += {'sim/command/boots': {'on': ['sim'], 'with': files('guards.c'),
  'dependencies': declare_dependency(
  compile_args: '-DFOLDER="@0@"'.format(meson.current_build_dir()),
  sources: custom_target(input: run_by_test, output: 'built.h', command: ['touch', '@OUTPUT@']))}}
