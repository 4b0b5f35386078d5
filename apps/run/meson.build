run_shared = files('program.c', 'settings.c', 'stats.c')
run_libdir = get_option('prefix') / get_option('libdir')
run_rpath = get_option('prefix') == '/usr' ? '' : run_libdir

# It links only libc, and loads libcoldwire and DPDK in the one process that opens the port.
run_layer = shared_module('coldwire-run', run_shared,
    files(
        'preload/call.c',
        'preload/engine.c',
        'preload/epoll.c',
        'preload/exec.c',
        'preload/fds.c',
        'preload/groups.c',
        'preload/handover.c',
        'preload/io.c',
        'preload/options.c',
        'preload/poll.c',
        'preload/private_fds.c',
        'preload/process.c',
        'preload/real.c',
        'preload/route.c',
        'preload/signals.c',
        'preload/socket.c',
        'preload/stdio.c',
        'preload/syscall.c',
        'preload/tcp.c',
        'preload/udp.c',
        'preload/wait.c',
    ),
    include_directories: public_includes,
    # Either macro would make libc's headers rename the calls that it wraps.
    c_args: ['-U_FORTIFY_SOURCE', '-U_FILE_OFFSET_BITS', '-ftls-model=initial-exec',
             '-DLIBRARY="libcoldwire.so.@0@"'.format(meson.project_version().split('.')[0])],
    link_args: '-Wl,-z,now',
    gnu_symbol_visibility: 'hidden',
    build_rpath: '$ORIGIN/../..',
    install: true,
    install_dir: get_option('libdir') / 'coldwire',
    install_rpath: run_rpath,
)

# The way from bindir to the layer, so that an installed tree can be moved.
run_way = []
foreach _ : (get_option('prefix') / get_option('bindir')).strip('/').split('/')
    run_way += '..'
endforeach
run_way += [run_libdir.strip('/'), 'coldwire']

coldwire_run = executable('coldwire-run', 'host.c', 'main.c', run_shared,
    c_args: ['-DVERSION="@0@"'.format(meson.project_version()),
             '-DLAYER_FOLDER="@0@"'.format('/'.join(run_way))],
    dependencies: coldwire_dep,
    link_depends: run_layer,
    install: true,
    install_rpath: run_rpath,
)
install_man('../../docs/coldwire-run.1')
