foreach name : ['disk', 'power_cut', 'power_cut_model']
  programs += {'sim/disk' / name: {'on': ['sim'], 'with': world}}
endforeach
programs += {'sim/disk/errors': {
  'on': ['sim'],
  'with': files('losses.c', 'mapped.c'),
  'dependencies': cluster,
}}
