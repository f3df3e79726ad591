# How other projects find the libraries: through pkg-config, CMake, or Meson's subprojects.

# By name, since the path to gcc's own libbacktrace changes with its version.
backtrace_flags = backtrace.found() ? ['-lbacktrace'] : []

pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'edo',
  description: 'Async runtime on io_uring',
  libraries: ['-L${libdir}', '-ledo'],
  libraries_private: [liburing, backtrace_flags, threads],
  extra_cflags: user_args)
pkgconfig.generate(
  name: 'edo-sim',
  description: 'Async runtime in a deterministic simulator',
  libraries: ['-L${libdir}', '-ledo-sim', backtrace_flags, threads],
  extra_cflags: [user_args, '-DSIM'])
pkgconfig.generate(
  name: 'edo-sim-race',
  description: 'edo-sim with a check for data races, and edge coverage',
  libraries: ['-L${libdir}', '-ledo-sim-race', race_link_args],
  requires: 'edo-sim',
  extra_cflags: race_args)
if openssl.found()
  pkgconfig.generate(
    name: 'edo-tls',
    description: 'TLS streams for edo',
    libraries: ['-L${libdir}', '-ledo-tls'],
    requires: 'edo',
    requires_private: 'openssl >= 3')
  pkgconfig.generate(
    name: 'edo-tls-sim',
    description: 'TLS streams for edo-sim',
    libraries: ['-L${libdir}', '-ledo-tls-sim'],
    requires: ['edo-sim', 'openssl >= 3'])
endif

cmake_values = {
  'VERSION': meson.project_version(),
  'MAJOR': meson.project_version().split('.')[0],
  'LIBDIR': get_option('prefix') / get_option('libdir'),
  'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
  'USER_ARGS': ';'.join(user_args),
  'SIM_LIBRARIES': ';'.join(backtrace_flags + ['Threads::Threads']),
  'RACE_ARGS': ' '.join(race_args),
  'RACE_LINK_ARGS': ';'.join(race_link_args),
  'HAS_TLS': openssl.found().to_string()}
foreach name : ['edo-config.cmake', 'edo-config-version.cmake']
  configure_file(input: name + '.in', output: name,
    configuration: cmake_values,
    install_dir: get_option('libdir') / 'cmake/edo')
endforeach

static = get_option('default_library') == 'static'
meson.override_dependency('edo', static ? edo_static_dep : edo_dep)
meson.override_dependency('edo-sim', edo_sim_dep)
meson.override_dependency('edo-sim-race', edo_sim_race_dep)
if openssl.found()
  meson.override_dependency('edo-tls', static ? edo_tls_static_dep : edo_tls_dep)
  meson.override_dependency('edo-tls-sim', edo_tls_sim_dep)
endif
