programs += {
  'sim/race/detector': {'on': ['race'], 'with': files('atomics.c', 'memory.c', 'pair.c')},
  'sim/race/order': {'on': ['race']},
}
