foreach name : ['correct_service', 'goals', 'inject', 'outages', 'shortages', 'steer', 'swarm']
  programs += {'sim/fault' / name: {'on': ['sim'], 'dependencies': cluster}}
endforeach
programs += {'sim/fault/families': {
  'on': ['sim'],
  'with': files('families_disk.c', 'families_net.c', 'families_resource.c'),
  'dependencies': cluster,
}}
