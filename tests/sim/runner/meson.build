foreach name : ['canary', 'failure', 'search', 'shrink']
  programs += {'sim/runner' / name: {'on': ['sim'], 'with': files('race.c')}}
endforeach
programs += {'sim/runner/sweep':
  {'on': ['sim'], 'with': files('default_sweep.c', 'gaps.c', 'race.c', 'startup_errors.c')}}
programs += {'sim/runner/goals': {'on': ['sim']}}
programs += {'sim/runner/no_gaps': {'on': ['race']}}
version_1 = declare_dependency(
  compile_args: '-DVERSION_1="@0@/"'.format(meson.current_source_dir() / 'version-1'))
programs += {'sim/runner/replay':
  {'on': ['sim'], 'with': files('race.c', 'version_1.c'), 'dependencies': version_1}}
programs += {'sim/runner/cmocka':
  {'on': ['sim'], 'with': files('race.c'), 'dependencies': cmocka}}

executable('race', 'race.c', 'race_main.c', dependencies: edo_sim_dep)

subdir('cli')
