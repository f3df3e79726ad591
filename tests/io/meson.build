programs += {
  'io/dormant': {'on': both, 'with': tasks},
  'io/readiness': {'on': both},
  'io/select': {'on': both, 'with': tasks},
  'io/signals': {'on': both},
}
