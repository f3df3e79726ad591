project('edo', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')
cpu = host_machine.cpu_family()
if host_machine.system() != 'linux' or cpu not in ['x86_64', 'aarch64']
  error('edo runs on Linux, on x86-64 and aarch64')
endif

# Without these probes a large frame could step over its stack's guard.
user_args = ['-fstack-clash-protection']

add_project_arguments(
  '-D_GNU_SOURCE', user_args,
  '-Wconversion', '-Wformat=2', '-Wmissing-prototypes', '-Wshadow', '-Wstrict-prototypes',
  '-Wundef', '-Wvla', '-Wwrite-strings',
  '-Wno-unused-parameter', # most vtable entries and task bodies ignore one
  language: 'c')

threads = dependency('threads')
liburing = dependency('liburing', version: '>=2.3', include_type: 'system')

# Not linked: runtime/util/mimalloc.c loads it, by the soname that goes with the header.
cc.has_header('mimalloc.h', required: true)
mimalloc_major = cc.get_define('MI_MALLOC_VERSION', prefix: '#include <mimalloc.h>')[0]

public_includes = include_directories('include')
all_includes = include_directories('include', '.')

# For every source file of the libraries. A scheduler keeps its own struct in a task's backend words.
# Lazy binding would look each libc function up anew in every seed's fork.
library_args = ['-DEDO__EITHER_BACKEND', '-fno-strict-aliasing', '-fno-plt',
                '-fno-semantic-interposition',
                '-DEDO__MIMALLOC_SONAME="libmimalloc.so.@0@"'.format(mimalloc_major)]
library_args += ['-include', meson.current_source_dir() / 'runtime/util/code_ranges.h',
                 '-fno-function-sections', '-fno-lto']
checked = get_option('assertions').enabled() or get_option('assertions').auto() and (
  get_option('tests').enabled() or get_option('optimization') == '0')
library_args += checked ? '-UNDEBUG' : '-DNDEBUG'
if get_option('b_sanitize') != 'none'
  library_args += '-DEDO__LIBC_MALLOC'
endif

version_script = meson.current_source_dir() / 'packaging/symbols.map'
shared_args = ['-Wl,--version-script=' + version_script]

subdir('include')
subdir('provider')
subdir('runtime')
subdir('runtime/real')
subdir('libc-hooks')
subdir('runtime/sim')
subdir('runtime/sim/race')
subdir('tools')

openssl = dependency('openssl', version: '>=3',
  required: get_option('tls').disable_auto_if(meson.is_cross_build()))
if openssl.found()
  subdir('tls')
endif
subdir('packaging')

if meson.is_subproject() # its parent wants nothing but the libraries
  subdir_done()
endif

if get_option('examples')
  subdir('examples')
endif
if get_option('reference')
  subdir('docs')
endif
if get_option('benches')
  subdir('benches')
endif
subdir('benches/growth')
cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  subdir('tests')
endif
if get_option('examples') and not meson.is_cross_build()
  subdir('zoo')
endif
if get_option('findings_root') != ''
  subdir('findings')
endif
if cmocka.found() or get_option('fuzz')
  subdir('tests/fuzz')
endif
