# Compiled once for both backends, as the core is.
tls_options = {
  'include_directories': all_includes,
  'implicit_include_directories': false,
  'gnu_symbol_visibility': 'hidden',
  'dependencies': openssl}
tls_objects = static_library('edo-tls-core',
  'bio.c',
  'cache.c',
  'handshake.c',
  'pem.c',
  'reason.c',
  'session.c',
  'settings.c',
  'tickets.c',
  c_args: library_args,
  kwargs: tls_options).extract_all_objects(recursive: false)

libedo_tls = shared_library('edo-tls', 'real.c',
  objects: tls_objects,
  c_args: library_args,
  link_with: libedo.get_shared_lib(),
  link_args: shared_args,
  link_depends: version_script,
  version: meson.project_version(),
  install: true,
  kwargs: tls_options)
libedo_tls_static = static_library('edo-tls', 'real.c',
  objects: tls_objects,
  c_args: library_args,
  install: true,
  kwargs: tls_options)
libedo_tls_sim = static_library('edo-tls-sim', 'calls.c', 'sim.c',
  objects: tls_objects,
  c_args: [library_args, '-DSIM'],
  install: true,
  kwargs: tls_options)

edo_tls_dep = declare_dependency(link_with: libedo_tls, dependencies: edo_dep)
edo_tls_static_dep = declare_dependency(
  link_with: [libedo_tls_static, libedo.get_static_lib()],
  dependencies: [edo_static_dep, openssl])
edo_tls_sim_dep = declare_dependency(
  link_with: [libedo_tls_sim, libedo_sim],
  dependencies: [edo_sim_dep, openssl])
