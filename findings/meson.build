# Tests of other people's packages, which `./dev findings` has unpacked under ROOT.

root = get_option('findings_root')
multiarch = host_machine.cpu_family() + '-linux-gnu'
package_libraries = root / 'usr/lib' / multiarch

# Each program's sources, and the libraries that it links.
findings = {
  'beanstalkd': [['beanstalkd.c', 'client.c'], []],
  'berkeleydb': [['berkeleydb.c', 'store.c'], ['db-5.3']],
  'leveldb': [['leveldb.c', 'store.c'], ['leveldb']],
  'lmdb': [['lmdb.c', 'store.c'], ['lmdb']],
  'memcached': [['memcached.c', 'client.c'], []],
  'mosquitto': [['mosquitto.c', 'client.c'], []],
  'raft': [['raft.c', 'raft_server.c'], ['raft', 'uv']],
  'redis': [['redis.c', 'client.c'], []],
  'sqlite': [['sqlite.c'], ['sqlite3']],
  'sqlite-fixed': [['sqlite.c'], ['sqlite3']],
  'tokyocabinet': [['tokyocabinet.c', 'store.c'], ['tokyocabinet']],
}

findings_programs = []
foreach name, parts : findings
  folder = name == 'sqlite-fixed' ? root / 'fixed/lib' : package_libraries
  # Unlike a RUNPATH, an RPATH also holds for what the libraries and commands need in turn.
  link_args = ['-L' + folder, '-Wl,--disable-new-dtags,-rpath,' + folder]
  foreach library : parts[1]
    link_args += '-l' + library
  endforeach
  findings_programs += executable(name, parts[0],
    c_args: ['-isystem', root / 'usr/include', '-DROOT="@0@"'.format(root)],
    dependencies: [edo_sim_dep, declare_dependency(link_args: link_args)],
    build_by_default: false)
endforeach

# For real/raft.py.
findings_programs += executable('raft-console', 'real/raft_console.c', 'raft_server.c',
  c_args: ['-isystem', root / 'usr/include'],
  link_args: ['-L' + package_libraries, '-Wl,--disable-new-dtags,-rpath,' + package_libraries,
    '-lraft', '-luv'],
  build_by_default: false)

alias_target('findings-programs', findings_programs)
