sync_programs = {
  'blocking': {},
  'broadcast': {},
  'chan': {},
  'interval': {},
  'joinset': {},
  'locks': {},
  'select': {},
  'signals': {},
  'cancel': {'with': files('calls.c')},
  'model_items': {'with': files('crowd.c')},
  'model_line': {'with': files('crowd.c')},
  'model_locks': {'with': files('crowd.c')},
  'pool': {'on': ['real']},
  'thread': {'on': ['real'], 'with': files('calls.c')},
}

foreach name, program : sync_programs
  programs += {'sync' / name: {
    'on': program.get('on', both),
    'with': files('support.c') + program.get('with', []),
  }}
endforeach
