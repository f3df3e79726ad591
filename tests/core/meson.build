foreach name : ['check', 'checksum', 'file', 'listener', 'log', 'provider', 'random', 'run',
                'stream', 'task', 'time']
  programs += {'core' / name: {'on': both}}
endforeach
if not meson.is_cross_build()
  add_languages('cpp', native: false)
  programs += {'core/exceptions': {'on': both, 'with': files('exceptions_bodies.cpp')}}
endif
