foreach name : ['addresses', 'disk', 'links', 'model', 'power_cut', 'tcp']
  programs += {'world/' + name: {'on': ['sim'], 'with': files('world.c')}}
endforeach
