# An emulator would stand between the calls and the kernel that is to judge them.
if meson.is_cross_build()
  subdir_done()
endif

tls_player = {'real': [], 'sim': []}
if openssl.found()
  tls_steps = declare_dependency(sources: files('tls.c'), compile_args: '-DWITH_TLS',
    dependencies: openssl)
  tls_player = {'real': [tls_steps, edo_tls_dep], 'sim': [tls_steps, edo_tls_sim_dep]}
endif

players = []
foreach backend : [['real', 'kernel.c', edo_dep], ['sim', 'simulator.c', edo_sim_dep]]
  players += executable('player-' + backend[0],
    'play.c', 'addresses.c', 'buffered.c', 'connection.c', 'datagrams.c', 'descriptors.c',
    'files.c', 'flood.c', 'groups.c', 'locks.c', 'mappings.c', 'passing.c', 'pooled.c', 'proxy.c',
    'sending.c', 'signals.c', 'sockets.c', 'unix_datagrams.c', backend[1],
    include_directories: all_includes,
    implicit_include_directories: false,
    dependencies: [tls_player[backend[0]], backend[2]])
endforeach

test('differential', find_program('python3'),
  args: [files('compare.py'), players],
  suite: 'real',
  protocol: 'tap',
  timeout: test_timeout)
