kv_names = ['bytes.c', 'disk.c', 'election.c', 'log.c', 'members.c', 'message.c', 'outbox.c',
            'output.c', 'raft.c', 'replica.c', 'replication.c', 'requests.c', 'resp.c',
            'server.c', 'session.c', 'store.c']

kv_test_names = ['sim/clients.c', 'sim/cluster.c', 'sim/liveness.c', 'sim/safety.c']

kv = executable('edo-kv', kv_names, 'main.c', dependencies: edo_dep)
kv_sim = executable('edo-kv-sim', kv_names, kv_test_names, dependencies: edo_sim_dep)
kv_race = executable('edo-kv-race', kv_names, kv_test_names,
  dependencies: edo_sim_race_dep,
  build_by_default: false)
