foreach name : ['counters', 'dump', 'marks', 'operator']
  programs += {'insight' / name: {'on': both}}
endforeach
programs += {'insight/threads': {'on': ['real']}, 'insight/restarts': {'on': ['real']}}
programs += {'insight/delays': {
  'on': ['real'],
  'edo': declare_dependency(
    link_args: '-Wl,--wrap=syscall,--wrap=tgkill,--wrap=edo__unwind',
    dependencies: edo_static_dep),
}}

# A sanitizer's shadow memory would go into the core file, and gdb cannot run an emulated program.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  foreach backend, dependency : {'real': edo_dep, 'sim': edo_sim_dep}
    subject = executable('subject-' + backend, 'subject.c',
      include_directories: all_includes,
      dependencies: dependency)
    test('insight/gdb', find_program('python3'),
      args: ['-B', files('test_gdb.py')],
      env: {'SUBJECT': subject.full_path()},
      depends: subject,
      suite: backend,
      timeout: test_timeout)
  endforeach
endif
