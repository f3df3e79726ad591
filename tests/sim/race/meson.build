programs += {
  'sim/race/detector': {'on': ['race'], 'with': files('atomics.c', 'memory.c', 'pair.c')},
  'sim/race/order': {'on': ['race']},
  'sim/race/libc': {'on': ['race']},
}
if not meson.is_cross_build()
  programs += {'sim/race/pthreads': {'on': ['race'], 'with': files('static_variable.cpp')}}
endif
