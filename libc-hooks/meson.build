hook_sources = files(
  'clock.c',
  'descriptors.c',
  'entropy.c',
  'escape.c',
  'link.c',
  'locks.c',
  'openssl.c',
  'process.c',
  'signal.c',
  'syscall.c',
  'transfers.c',
  'waits.c',
)
