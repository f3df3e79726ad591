libedo_sim_race = static_library('edo-sim-race',
  'access.c',
  'annotations.c',
  'atomics.c',
  'check.c',
  'exempt.c',
  'format.c',
  'heap.c',
  'libc.c',
  'libc_state.c',
  'new.c',
  'order.c',
  'page.c',
  'report.c',
  'shadow.c',
  'site.c',
  'storage.c',
  'task.c',
  'vector_clock.c',
  # An exception may leave operator new or qsort.
  c_args: [library_args, '-DSIM', '-fexceptions', '-fno-sanitize=all'],
  include_directories: all_includes,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  install: true)

# Both compilers hand what follows -Wp to the compiler proper, so they instrument the code and link
# no runtime. With -flto gcc would instrument at the link, where that flag has no effect.
race_args = ['-Wp,-fsanitize=thread', '-fsanitize-coverage=trace-pc', '-fno-lto',
             '-include', 'edo/sim/instrument.inc']
# gcc expands these in place after it has instrumented the code.
foreach name : ['bzero', 'memcmp', 'memcpy', 'memmove', 'mempcpy', 'memset', 'snprintf', 'sprintf',
                'stpcpy', 'strcat', 'strcmp', 'strcpy', 'strncat', 'strncmp', 'strncpy']
  race_args += '-fno-builtin-' + name
endforeach

race_link_args = ['-Wl,--undefined=edo__race_detector,--wrap=_Znwm,--wrap=_Znam,' +
                  '--wrap=_ZdlPv,--wrap=_ZdaPv,--wrap=_ZdlPvm,--wrap=_ZdaPvm']

edo_sim_race_dep = declare_dependency(
  link_with: [libedo_sim_race, libedo_sim],
  compile_args: race_args,
  link_args: race_link_args,
  dependencies: edo_sim_dep)
