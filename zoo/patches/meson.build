# edo-kv and its own test, with the switches patched into a copy of each file that has some.
zoo_kv_sources = []
foreach name : kv_names + kv_test_names
  source = files('../../examples/kv' / name)
  if import('fs').exists(name + '.patch')
    source = custom_target(name,
      input: [source, name + '.patch'],
      output: name,
      command: [patch, '--quiet', '--fuzz=0', '--reject-file=-', '--output=@OUTPUT@', '@INPUT@'])
  endif
  zoo_kv_sources += source
endforeach
