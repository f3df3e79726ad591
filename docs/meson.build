custom_target('reference',
  command: [find_program('python3'), '-B', files('../tools/reference/generate.py'),
            meson.project_source_root() / 'include', meson.project_version(), '@OUTDIR@'],
  output: ['man3', 'html'],
  build_always_stale: true,
  install: true,
  install_dir: [get_option('mandir'), get_option('datadir') / 'doc/edo'],
  install_tag: ['man', 'doc'])
