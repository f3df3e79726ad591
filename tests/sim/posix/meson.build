# Code that calls libc directly, inside a run.
guestbook = shared_library('guestbook', 'guestbook/guestbook.c')
programs += {'sim/posix/shared_library_variables': {
  'on': ['sim'],
  'dependencies': [cluster, declare_dependency(link_with: guestbook)],
}}
programs += {'sim/posix/locks': {'on': both}}
programs += {'sim/posix/mappings': {'on': both}}
# TSan puts handlers off, so under it the kernel's behaviour cannot be seen.
programs += {'sim/posix/daemon': {
  'on': get_option('b_sanitize').contains('thread') ? ['sim'] : both,
  'with': files('signals.c', 'timers.c'),
}}
programs += {'sim/posix/limits': {'on': both}}
programs += {
  'sim/posix/files': {'on': both, 'with': files('aio.c', 'copy.c', 'file_errors.c')},
  'sim/posix/process': {'on': ['sim']},
  'sim/posix/unmodified_main': {'on': ['sim']},
  'sim/posix/node_files': {'on': ['sim'], 'with': files('node_aio.c'), 'dependencies': cluster},
}
programs += {
  'sim/posix/sockets': {'on': both, 'with': files('socket_control.c', 'socket_errors.c')},
  'sim/posix/socket_nodes': {'on': ['sim']},
}
programs += {
  'sim/posix/threads': {'on': both},
  'sim/posix/threads_under_crashes': {'on': ['sim'], 'dependencies': cluster},
  'sim/posix/node_threads': {
    'on': ['sim'],
    'dependencies': [cluster, declare_dependency(link_with: guestbook)],
  },
}
if not meson.is_cross_build()
  programs += {'sim/posix/cxx_threads': {'on': ['sim'], 'with': files('cxx_threads_bodies.cpp')}}
endif
