history_support = files('script.c', 'service.c')
foreach name : ['brute']
  programs += {'history/' + name: {'on': ['sim'], 'with': history_support}}
endforeach
