programs += {'util/checksum': {'on': both}}
units += ['util/cpus', 'util/instruction_sets', 'util/lock', 'util/pairing_heap']
