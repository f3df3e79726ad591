if get_option('b_sanitize') != 'none' # no sanitizer goes with edo-sim-race
  subdir_done()
endif

# The files with atomics that the tests reach. The guest takes all others from libedo as they are.
guest_sources = []
foreach folder, names : {
  'fiber': ['fiber'],
  'io': ['dormant_select', 'keeper', 'select'],
  'real': ['alloc', 'epoll', 'idle', 'insight', 'job', 'pace', 'placement', 'pool', 'queue', 'ready',
           'request', 'run', 'steal', 'timer', 'watchdog', 'worker'],
  'sync': ['chan'],
  'task': ['blocking', 'dormancy', 'insight', 'join', 'runtime', 'task', 'thread', 'wait'],
  'util': ['lock'],
}
  foreach name : names
    guest_sources += files('../../runtime' / folder / name + '.c')
  endforeach
endforeach

guest_args = ['-DEDO__EITHER_BACKEND', '-DEDO__LIBC_MALLOC', '-DEDO__LIBC_SYSCALL', '-UNDEBUG',
              '-DEDO__MAX_STOLEN=2', '-fno-strict-aliasing', race_args]
foreach name : ['create_fiber', 'destroy_fiber', 'get_current_fiber', 'switch_to_fiber']
  guest_args += '-D__tsan_@0@=host_@0@'.format(name)
endforeach
guest_args += '-D__sanitizer_start_switch_fiber=host_start_switch_fiber'

# A shared library that hides its names, so that they do not meet those of edo-sim's own core.
guest = shared_library('lockfree-guest',
  guest_sources,
  'guest.c', 'lock.c', 'mailbox.c', 'moving.c', 'placement.c', 'queue.c', 'wait.c', 'workers.c',
  c_args: [guest_args, test_args],
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'guest.map'],
  link_depends: 'guest.map',
  override_options: ['b_lundef=false', 'optimization=1'],
  include_directories: [include_directories('include'), all_includes],
  implicit_include_directories: false,
  dependencies: edo_static_dep)

programs += {
  'lockfree/host': {
    'on': ['sim'],
    'rebuilt': false, # it has the check already
    'edo': declare_dependency(
      link_with: guest,
      link_args: '-Wl,--export-dynamic', # a change to the guest alone does not link the host again
      dependencies: edo_sim_race_dep.partial_dependency(link_args: true, links: true))},
}
