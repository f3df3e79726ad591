foreach name : ['driver', 'files_in_place', 'limits', 'lookup', 'remote_files', 'runs_and_forks', 'scheduler',
                'storage']
  programs += {'real' / name: {'on': ['real']}}
endforeach
programs += {
  'real/blocking_pool': {'on': ['real'], 'with': tasks},
  'real/descriptors': {'on': ['real'], 'with': files('segv_handlers.c', 'sleep.c')},
  'real/out_of_memory': {'on': ['real'], 'with': allocating, 'edo': heap},
  'real/trim': {'on': ['real'], 'with': tasks, 'parts': [['a_*'], ['a[!_]*'], ['[!a]*']]},
  'real/stall_stop_kill': {'on': ['real'], 'with': files('error_queue.c', 'short_reads.c')},
}
units += ['real/completion', 'real/queue', 'real/wheel']
