# One program for each backend: the shared tests, and those that only it can run.
if openssl.found()
  # What interop.c talks to. Without Go, its test is skipped.
  openssl_peer = executable('peer-openssl', 'peer.c', dependencies: openssl)
  tls_peers = [openssl_peer]
  tls_peer_args = [
    '-DOPENSSL_PEER="@0@"'.format(openssl_peer.full_path()),
    '-DPYTHON_PEER="@0@"'.format(meson.current_source_dir() / 'peer.py')]
  go = find_program('go', native: true, required: false)
  if go.found()
    go_peer = custom_target(input: 'peer.go', output: 'peer-go',
      command: [go, 'build', '-ldflags=-s -w', '-o', '@OUTPUT@', '@INPUT@'])
    tls_peers += go_peer
    tls_peer_args += '-DGO_PEER="@0@"'.format(go_peer.full_path())
  endif
  tls_interop = declare_dependency(
    sources: [files('interop.c'),
              custom_target(output: 'peers.stamp', command: ['touch', '@OUTPUT@'],
                depends: tls_peers)],
    compile_args: tls_peer_args)

  on_both = files('handshake.c', 'resumption.c', 'stream.c', 'support.c')
  programs += {
    'tls/openssl_commands':
      {'on': ['real'], 'with': on_both, 'edo': [edo_tls_dep, openssl, tls_interop]},
    'tls/simulated': {'on': ['sim'], 'with': on_both, 'edo': edo_tls_sim_dep}}
endif
