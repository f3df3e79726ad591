# One program for each backend: the shared tests, and those that only it can run.
if openssl.found()
  on_both = files('handshake.c', 'stream.c', 'support.c')
  programs += {
    'tls/peers': {'on': ['real'], 'with': on_both, 'edo': [edo_tls_dep, openssl]},
    'tls/simulated': {'on': ['sim'], 'with': on_both, 'edo': edo_tls_sim_dep}}
endif
