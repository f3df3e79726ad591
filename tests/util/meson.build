programs += {'util/checksum': {'on': both}}
units += ['util/cpus', 'util/lock', 'util/pairing_heap']
