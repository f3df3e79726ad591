foreach name : ['address', 'adopt', 'listener', 'serve', 'vectored']
  programs += {'net' / name: {'on': both}}
endforeach
programs += {
  'net/adopt_host': {'on': ['real']},
  'net/serve_idle': {'on': both},
  'net/stream': {'on': both, 'with': files('layer.c', 'spurious_wakeups.c')},
  'net/tcp': {'on': both, 'with': files('own_network.c', 'multiple_addresses.c')},
  'net/udp': {'on': both, 'with': files('own_network.c', 'udp_batch.c')},
  'net/unix': {'on': both, 'with': files('passing.c', 'unix_datagram.c')},
}
