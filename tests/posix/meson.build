# Code that calls libc directly, inside a run.
guestbook = shared_library('guestbook', 'guestbook/guestbook.c')
programs += {'posix/variables': {
  'on': ['sim'],
  'dependencies': [cluster, declare_dependency(link_with: guestbook)],
}}
programs += {'posix/locks': {'on': both}}
programs += {
  'posix/files': {'on': both, 'with': files('file_errors.c')},
  'posix/process': {'on': ['sim']},
  'posix/programs': {'on': ['sim']},
  'posix/node_files': {'on': ['sim'], 'dependencies': cluster},
}
programs += {
  'posix/sockets': {'on': both, 'with': files('socket_errors.c')},
  'posix/socket_nodes': {'on': ['sim']},
}
programs += {
  'posix/threads': {'on': both},
  'posix/upheaval': {'on': ['sim'], 'dependencies': cluster},
  'posix/node_threads': {
    'on': ['sim'],
    'dependencies': [cluster, declare_dependency(link_with: guestbook)],
  },
}
if not meson.is_cross_build()
  programs += {'posix/cxx_threads': {'on': ['sim'], 'with': files('cxx_threads_bodies.cpp')}}
endif
