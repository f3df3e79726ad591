edo_node_local = find_program('edo-node-local')
install_data('edo-node-local', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
install_data('edo_gdb.py', install_dir: get_option('datadir') / 'edo')
