test_args = get_option('b_sanitize') == 'none' ? [] : ['-DEDO_TESTS_SANITIZED']
test_args += meson.is_cross_build() ? ['-DEDO_TESTS_EMULATED'] : []
test_env = {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}
test_timeout = 600

backends = {'real': edo_dep, 'sim': edo_sim_dep}
harness = {}
foreach backend, dependency : backends
  harness += {backend: declare_dependency(
    link_with: static_library('harness-' + backend, 'support/harness.c', 'support' / backend + '.c',
      c_args: test_args,
      include_directories: all_includes,
      implicit_include_directories: false,
      dependencies: dependency.partial_dependency(compile_args: true)),
    compile_args: test_args,
    include_directories: all_includes,
    dependencies: dependency.partial_dependency(compile_args: true))}
endforeach
# A program may also be on 'race': the simulator, with its sources built for edo-sim-race. No
# sanitizer goes with that.
backends += {'race': edo_sim_race_dep.partial_dependency(links: true, link_args: true)}
harness += {'race': declare_dependency(
  dependencies: [harness['sim'], edo_sim_race_dep.partial_dependency(compile_args: true)])}
# `./dev race` builds each program that is on 'sim' once more in that way, to run fewer seeds.
backends += {'rebuilt': backends['race']}
harness += {'rebuilt': declare_dependency(
  link_with: static_library('harness-rebuilt', 'support/harness.c', 'support/sim.c',
    c_args: '-DEDO_TESTS_REBUILT',
    build_by_default: false,
    implicit_include_directories: false,
    dependencies: harness['sim'].partial_dependency(compile_args: true, includes: true)),
  compile_args: ['-DEDO_TESTS_REBUILT', '-g1'],
  dependencies: harness['race'].partial_dependency(compile_args: true, includes: true))}

# The real backend, with its allocator behind support/heap.h.
heap = declare_dependency(
  sources: files('support/heap.c'),
  link_args: '-Wl,--wrap=edo__alloc,--wrap=edo__alloc_zeroed,--wrap=edo__alloc_aligned,' +
             '--wrap=edo__alloc_uncounted,--wrap=edo__realloc,--wrap=edo__free,' +
             '--wrap=edo__realloc_uncounted,--wrap=edo__free_uncounted',
  dependencies: edo_static_dep)

# For `./dev drivers`.
executable('confine', 'support/confine.c', include_directories: all_includes)

# Each directory adds its programs that use the harness, as
#   'directory/name': {'on': backends, 'with': more sources, 'dependencies': more dependencies,
#                      'by_backend': {backend: more dependencies},
#                      'edo': what to link in place of the backend's library,
#                      'parts': [[pattern], ...] that divide a slow program's tests among processes,
#                      'rebuilt': false if `./dev race` is to leave out a program on 'sim'}
# where only 'on' is needed. The main source is directory/name.c.
programs = {}
both = ['real', 'sim']
tasks = files('support/tasks.c')
allocating = files('support/allocating.c')
# And its cmocka programs, which test a single module through its edo__ names and need no io_uring.
units = []

# These mirror the sources.
subdir('util')
subdir('fiber')
subdir('task')
subdir('sync')
subdir('io')
subdir('fs')
subdir('net')
subdir('buffered')
subdir('process')
subdir('debug')
subdir('real')
subdir('sim')
subdir('provider')
subdir('libc-hooks')
subdir('tls')

subdir('tools')
subdir('differential')
subdir('races')
subdir('lockfree')
subdir('package')
subdir('soak')
if get_option('examples')
  subdir('kv')
endif

# The tests' own code gains nothing from more, except where they unwind through it.
quick_to_build = get_option('optimization') == '2' ? ['optimization=1'] : []

# A source that several programs list is compiled once for each backend, unless a program's own
# dependencies may change its flags.
compiled = {}
race_runs = {}
foreach name, program : programs
  rebuilt = 'sim' in program['on'] and program.get('rebuilt', true)
  foreach backend : program['on'] + (rebuilt ? ['rebuilt'] : [])
    if backend in ['race', 'rebuilt'] and get_option('b_sanitize') != 'none'
      continue
    endif
    sources = [name + '.c']
    objects = []
    foreach source : program.get('with', [])
      if 'dependencies' in program
        sources += source
        continue
      endif
      key = '_'.join(fs.name(fs.parent(source)), fs.name(source), backend).underscorify()
      if key not in compiled
        compiled += {key: static_library(key, source,
          pic: false,
          override_options: quick_to_build,
          build_by_default: false,
          implicit_include_directories: false,
          dependencies: harness[backend].partial_dependency(compile_args: true, includes: true))}
      endif
      objects += compiled[key].extract_all_objects(recursive: false)
    endforeach
    built = executable(name.replace('/', '-') + '-' + backend, sources,
      objects: objects,
      override_options: name.startswith('debug/') ? [] : quick_to_build,
      build_by_default: backend in program['on'],
      implicit_include_directories: false,
      dependencies: [harness[backend], program.get('edo', []),
                     backend == 'rebuilt' or 'edo' not in program ? backends[backend] : [],
                     program.get('dependencies', []),
                     program.get('by_backend', {}).get(backend, [])])
    if backend in program['on']
      foreach part : program.get('parts', [[]])
        test(part == [] ? name : name + ' ' + part[0], built,
          args: part,
          priority: part == [] ? 0 : 1,
          suite: backend == 'race' ? 'sim' : backend,
          protocol: 'tap',
          timeout: test_timeout)
      endforeach
    else
      race_runs += {name: [built]}
    endif
  endforeach
endforeach
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  subdir('race-build')
endif

libm = cc.find_library('m')
foreach name : units
  test(name,
    executable(name.replace('/', '-') + '-unit', name + '.c',
      include_directories: all_includes,
      implicit_include_directories: false,
      dependencies: [edo_static_dep, cmocka, libm]),
    suite: name == 'real/queue' ? ['unit', 'real'] : 'unit',
    protocol: 'tap',
    env: test_env,
    timeout: test_timeout)
endforeach
