programs += {
  'io/dormant': {'on': both, 'with': tasks},
  'io/select': {'on': both, 'with': tasks},
  'io/signals': {'on': both},
}
