# `./dev verdicts` builds these with the programs that it generates. Here they only meet the warnings.
foreach part : [['real', ['program.c', 'real.c']], ['sim', ['sim.c']]]
  static_library('races-' + part[0], part[1],
    include_directories: all_includes,
    implicit_include_directories: false,
    dependencies: backends[part[0]].partial_dependency(compile_args: true, includes: true))
endforeach
