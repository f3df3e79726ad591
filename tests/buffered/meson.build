foreach name : ['end_to_end', 'pool', 'reader', 'writer']
  programs += {'buffered' / name: {'on': both}}
endforeach
programs += {'buffered/copy': {'on': both, 'with': files('copy_one_way.c', 'send_file.c')}}
