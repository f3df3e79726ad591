programs += {
  'sim/race/detector': {'on': ['race']},
  'sim/race/order': {'on': ['race']},
}
