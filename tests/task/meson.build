foreach name : ['check', 'handle_lifetime', 'log', 'random', 'task', 'time']
  programs += {'task' / name: {'on': both}}
endforeach
programs += {
  'task/blocking': {'on': both, 'with': tasks + files('local.c')},
  'task/joinset': {'on': both, 'with': tasks},
  'task/placement': {'on': both, 'with': tasks},
  'task/sharing': {'on': both, 'with': tasks},
  'task/run': {'on': both, 'with': files('overflow.c', 'trace.c')},
}
if not meson.is_cross_build()
  add_languages('cpp', native: false)
  programs += {'task/exceptions': {'on': both, 'with': files('exceptions_bodies.cpp')}}
endif
