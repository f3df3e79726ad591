kv_names = ['bytes.c', 'disk.c', 'election.c', 'log.c', 'members.c', 'message.c', 'outbox.c',
            'raft.c', 'replica.c', 'replication.c', 'requests.c', 'resp.c', 'server.c',
            'session.c', 'store.c']

kv = executable('edo-kv', kv_names, 'main.c', dependencies: edo_dep)
