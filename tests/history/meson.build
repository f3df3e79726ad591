history_support = files('script.c', 'service.c')
foreach name : ['brute', 'calls', 'scale']
  programs += {'history/' + name: {'on': ['sim'], 'with': history_support}}
endforeach
programs += {'history/memory': {
  'on': ['sim'],
  'with': history_support,
  'dependencies': heap.partial_dependency(sources: true, link_args: true)}}
