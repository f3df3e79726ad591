# A second version, under the same name.
newer_part = shared_library('part', part_source, c_args: '-DVERSION=2', kwargs: foreign)
