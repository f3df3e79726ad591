checks_races = get_option('b_sanitize') == 'none' # ASan and TSan do not go with edo-sim-race
simulator = checks_races ? edo_sim_race_dep : edo_sim_dep

counter = executable('counter', 'counter.c', 'counter_main.c', dependencies: edo_dep)
counter_load = executable('counter-load', 'clients.c', 'counter_load.c', dependencies: edo_dep)
counter_sim = executable('counter-sim', 'clients.c', 'counter.c', 'counter_sim.c',
  dependencies: simulator)

graceful = executable('graceful', 'graceful.c', dependencies: edo_dep)

# What `./dev new` copies. It has a meson.build of its own, which tests/package/ tries.
starter = executable('starter-service', 'starter/service.c', 'starter/main.c',
  dependencies: edo_dep)
executable('starter-test', 'starter/service.c', 'starter/test.c', dependencies: simulator)

python = find_program('python3')
foreach suite, cases : {'real': 'Real', 'sim': 'Simulated'}
  test('counter-' + suite, python,
    args: [files('test_counter.py'), cases],
    env: {'EXAMPLES': meson.current_build_dir(), 'CHECKS_RACES': checks_races.to_string()},
    depends: [counter, counter_load, counter_sim],
    suite: suite,
    timeout: 600)
endforeach

test('serve', python,
  args: files('test_serve.py'),
  env: {'EXAMPLES': meson.current_build_dir()},
  depends: [graceful, starter],
  suite: 'real',
  timeout: 300)

proxy = executable('proxy', 'proxy.c', dependencies: edo_dep)
test('proxy', python,
  args: files('test_proxy.py'),
  env: {'PROXY': proxy.full_path()},
  depends: proxy,
  suite: 'real',
  timeout: 120)

http_parser = cc.find_library('http_parser', has_headers: 'http_parser.h', required: false)
if openssl.found() and http_parser.found()
  https = executable('https', 'https.c', dependencies: [edo_tls_dep, http_parser])
  test('https', python,
    args: files('test_https.py'),
    env: {'HTTPS': https.full_path()},
    depends: https,
    suite: 'real',
    timeout: 120)
endif

subdir('kv')
subdir('libraries')
