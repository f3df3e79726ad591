# The files that define hooks. Each ends with HOOK_FILE, by which link.c pulls it into the program.
hook_files = [
  'attributes',
  'clock',
  'descriptors',
  'directories',
  'entropy',
  'environment',
  'escape',
  'exit',
  'files',
  'getopt',
  'keys',
  'limits',
  'locks',
  'machine',
  'mappings',
  'paths',
  'polling',
  'process',
  'rand',
  'refused',
  'resolver',
  'scheduling',
  'signal',
  'sockets',
  'streams',
  'syscall',
  'system_log',
  'terminal',
  'threads',
  'timers',
  'transfers',
  'users',
  'waits',
]

hook_sources = files('detour.c', 'link.c', 'openssl.c', 'sanitizers.c')
each_hook_file = ''
foreach file : hook_files
  each_hook_file += ' action(@0@)'.format(file)
  if file != 'locks' # which is compiled below
    hook_sources += files(file + '.c')
  endif
endforeach
configure_file(output: 'hook_files.h',
  configuration: {'EDO__EACH_HOOK_FILE(action)': each_hook_file})

# TSan calls hooks while it starts, before code that it has instrumented can run.
hook_args = ['-isystem' + meson.current_build_dir(), '-fno-sanitize=thread']

# An exception that leaves a once-only routine has to release its lock.
lock_hooks = static_library('edo-lock-hooks', 'locks.c',
  c_args: [library_args, '-DSIM', '-fexceptions', hook_args],
  include_directories: all_includes,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden')
