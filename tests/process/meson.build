programs += {
  'process/signals': {'on': both},
  'process/graceful': {'on': both, 'with': files('../../examples/graceful.c')},
  'process/runs': {'on': ['real']},
  'process/adoption': {'on': both},
  'process/descriptors': {'on': ['real']},
  'process/child': {'on': ['real']},
  'process/simulated': {'on': ['sim']},
}
