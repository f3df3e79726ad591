# A second version under the same name, in the formats that Debian's toolchain does not choose.
newer_part = shared_library('part', part_source,
  c_args: ['-DVERSION=2', cc.get_supported_arguments('-mtls-dialect=gnu2')],
  link_args: cc.get_supported_link_arguments('-Wl,--hash-style=sysv', '-Wl,-z,pack-relative-relocs'),
  kwargs: foreign)
