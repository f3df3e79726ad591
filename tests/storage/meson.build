foreach name : ['attributes', 'content', 'full', 'locks', 'names', 'whole']
  programs += {'storage' / name: {'on': both}}
endforeach
programs += {
  'storage/faults': {'on': ['sim']},
  'storage/host': {'on': ['real']},
  'storage/memory': {'on': ['real'], 'edo': heap},
}
