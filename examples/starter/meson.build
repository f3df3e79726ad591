project('starter', 'c',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'])

# Each is the installed edo if there is one, and otherwise the copy in subprojects/.
edo = dependency('edo')
# The race check cannot be combined with ASan or TSan.
edo_sim = dependency(get_option('b_sanitize') in ['none', 'undefined'] ? 'edo-sim-race' : 'edo-sim')

service = files('service.c')

executable('service', service, 'main.c', dependencies: edo)

test('simulated',
  executable('service-test', service, 'test.c', dependencies: edo_sim),
  args: ['--seeds', '200'],
  timeout: 300)
