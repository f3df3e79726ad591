programs += {
  'sim/race/detector': {'on': ['race']},
}
