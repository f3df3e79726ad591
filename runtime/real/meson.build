libedo = both_libraries('edo',
  'alloc.c',
  'balance.c',
  'catcher.c',
  'choice.c',
  'epoll.c',
  'file_call.c',
  'fork.c',
  'idle.c',
  'interface.c',
  'job.c',
  'lookup.c',
  'network.c',
  'plain.c',
  'pool.c',
  'queue.c',
  'request.c',
  'run.c',
  'storage.c',
  'timer.c',
  'uring.c',
  'wheel.c',
  'worker.c',
  objects: core_objects,
  c_args: library_args,
  include_directories: all_includes,
  implicit_include_directories: false,
  gnu_symbol_visibility: 'hidden',
  dependencies: [liburing, mimalloc, threads],
  version: meson.project_version(),
  install: true)

edo_dep = declare_dependency(
  link_with: libedo.get_shared_lib(),
  include_directories: public_includes,
  compile_args: user_args,
  dependencies: threads)

# The archive also offers the edo__ names, which tests of single modules use.
edo_static_dep = declare_dependency(
  link_with: libedo.get_static_lib(),
  include_directories: public_includes,
  compile_args: user_args,
  dependencies: [liburing, mimalloc, threads])
