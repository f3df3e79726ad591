programs += {
  'process/signals': {'on': both},
  'process/runs': {'on': ['real']},
  'process/descriptors': {'on': ['real']},
  'process/child': {'on': ['real']},
  'process/simulated': {'on': ['sim']},
}
