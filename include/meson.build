install_subdir('edo', install_dir: get_option('includedir'))
