/* The hooks for calls that are not simulated: they fail the run, except inside EDO_ON_HOST(). */
#include "libc-hooks/files.h"
#include "libc-hooks/hook.h"

/* Each argument and each result here travels in a general register, so one signature serves all. */
#define REFUSE_IF(binding, condition, name)                                     \
    HOOK(binding, long, name, long a, long b, long c, long d, long e, long f) { \
        if (condition) edo__hooks->not_simulated(#name);                        \
        if (!REAL(name)) return edo__hook_fails(ENOSYS); /* an older glibc */   \
        return REAL(name)(a, b, c, d, e, f);                                    \
    }
#define REFUSE(binding, name) REFUSE_IF(binding, edo__io_is_simulated(), name)
/* The function, and the system call of the same name. */
#define REFUSE_BOTH(binding, name) REFUSE(binding, name) REFUSE_SYSCALL(name)
/* For a name that libraries also give to functions of their own. */
#define REFUSE_GLIBCS(name) \
    REFUSE_IF(WEAK, edo__io_is_simulated() && !edo__hooks_library_defines(#name), name)
#define SIM_FD(argument) edo__is_simulated((int)(argument))
/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
#define SIM_FILE(argument) edo__stream_has_simulated_fd((FILE *)(argument))

/* clang-format off */

/* Other kinds of file */
REFUSE(WEAK, mknod) X86_64_ONLY(REFUSE_SYSCALL(mknod)) REFUSE_BOTH(WEAK, mknodat)
REFUSE(WEAK, mkfifo) REFUSE(WEAK, mkfifoat) REFUSE_BOTH(WEAK, memfd_create)
REFUSE(WEAK, posix_openpt) REFUSE(WEAK, getpt) REFUSE(WEAK, openpty) REFUSE(STRONG, getpass)
REFUSE(WEAK, grantpt) REFUSE(WEAK, unlockpt) REFUSE(WEAK, login_tty) REFUSE(WEAK, vhangup)
REFUSE(WEAK, remap_file_pages)

/* What programs built before glibc 2.33 call. */
HOOK(WEAK, int, __xmknodat, int version, int at, const char *path, mode_t mode,
     const dev_t *device) {
    return mknodat(at, path, mode, *device);
}

HOOK(WEAK, int, __xmknod, int version, const char *path, mode_t mode, const dev_t *device) {
    return mknod(path, mode, *device);
}

/* What the host's processes share */
REFUSE(WEAK, shm_open) REFUSE(WEAK, shm_unlink) REFUSE(STRONG, sem_open) REFUSE(STRONG, sem_unlink)
REFUSE_BOTH(WEAK, mq_open) REFUSE(WEAK, __mq_open_2) REFUSE_BOTH(WEAK, mq_unlink)
REFUSE_BOTH(WEAK, shmget) REFUSE_BOTH(WEAK, semget) REFUSE_BOTH(WEAK, msgget)
REFUSE(WEAK, shmat) REFUSE(STRONG, shmctl) REFUSE(WEAK, semctl) REFUSE(WEAK, semop)
REFUSE(WEAK, semtimedop) REFUSE(WEAK, msgctl) REFUSE(STRONG, msgrcv) REFUSE(STRONG, msgsnd)
REFUSE(WEAK, mq_getattr) REFUSE(WEAK, mq_setattr) REFUSE(WEAK, mq_notify) REFUSE(WEAK, mq_send)
REFUSE(WEAK, mq_timedsend) REFUSE(WEAK, mq_receive) REFUSE(WEAK, mq_timedreceive)
REFUSE(WEAK, mq_close)

/* Other processes */
REFUSE(WEAK, pidfd_open) REFUSE(WEAK, pidfd_getfd) REFUSE(WEAK, pidfd_getpid)
REFUSE(WEAK, pidfd_send_signal) REFUSE(STRONG, ptrace) REFUSE(WEAK, process_madvise)
REFUSE(WEAK, process_mrelease) REFUSE(STRONG, pclose) REFUSE(WEAK, _IO_proc_open)
REFUSE(STRONG, process_vm_readv) REFUSE(STRONG, process_vm_writev)

/* The host's kernel, clock and names, and what all nodes' one process may do */
REFUSE_GLIBCS(reboot)
REFUSE(STRONG, clock_settime) REFUSE(WEAK, settimeofday) REFUSE(WEAK, adjtime)
REFUSE(WEAK, ntp_gettime) REFUSE(WEAK, sethostname) REFUSE(WEAK, setdomainname)
REFUSE(WEAK, klogctl) REFUSE(WEAK, init_module) REFUSE(WEAK, delete_module) REFUSE(WEAK, ioperm)
REFUSE(WEAK, iopl) REFUSE(WEAK, modify_ldt) REFUSE(WEAK, personality) REFUSE(WEAK, setns)
REFUSE(WEAK, unshare) REFUSE(WEAK, ulimit)
REFUSE(WEAK, vlimit) REFUSE(WEAK, pkey_alloc)

/* Profiling by real timers, and glibc's own use of the clock */
REFUSE(WEAK, profil) REFUSE(WEAK, sprofil) REFUSE(WEAK, getdate)
REFUSE(WEAK, getdate_r) REFUSE(WEAK, strfry)

/* Extended attributes */
REFUSE_BOTH(STRONG, getxattr) REFUSE_BOTH(STRONG, lgetxattr)
REFUSE_IF(STRONG, SIM_FD(a), fgetxattr) REFUSE_SYSCALL(fgetxattr)
REFUSE_BOTH(WEAK, setxattr) REFUSE_BOTH(WEAK, lsetxattr)
REFUSE_IF(WEAK, SIM_FD(a), fsetxattr) REFUSE_SYSCALL(fsetxattr)
REFUSE_BOTH(STRONG, listxattr) REFUSE_BOTH(STRONG, llistxattr)
REFUSE_IF(STRONG, SIM_FD(a), flistxattr) REFUSE_SYSCALL(flistxattr)
REFUSE_BOTH(WEAK, removexattr) REFUSE_BOTH(WEAK, lremovexattr)
REFUSE_IF(WEAK, SIM_FD(a), fremovexattr) REFUSE_SYSCALL(fremovexattr)

/* Watches, and whole file systems */
REFUSE(STRONG, inotify_init) X86_64_ONLY(REFUSE_SYSCALL(inotify_init))
REFUSE_BOTH(STRONG, inotify_init1) REFUSE_BOTH(WEAK, inotify_add_watch)
REFUSE_BOTH(WEAK, fanotify_init) REFUSE_BOTH(WEAK, sync) REFUSE_BOTH(WEAK, syncfs)
REFUSE_BOTH(WEAK, chroot) REFUSE_BOTH(WEAK, mount) REFUSE(WEAK, umount) REFUSE_BOTH(WEAK, umount2)
REFUSE_BOTH(WEAK, fsopen) REFUSE_BOTH(WEAK, fspick) REFUSE_BOTH(WEAK, open_tree)
REFUSE_BOTH(WEAK, move_mount) REFUSE_BOTH(WEAK, mount_setattr) REFUSE_BOTH(WEAK, pivot_root)
REFUSE_BOTH(WEAK, swapon) REFUSE_BOTH(WEAK, swapoff) REFUSE_BOTH(WEAK, quotactl)
REFUSE_BOTH(WEAK, acct) REFUSE_BOTH(STRONG, name_to_handle_at)
REFUSE_BOTH(STRONG, open_by_handle_at)
REFUSE(WEAK, inotify_rm_watch) REFUSE(WEAK, fanotify_mark) REFUSE(WEAK, fsconfig)
REFUSE(WEAK, fsmount) REFUSE(WEAK, getfsent) REFUSE(WEAK, getfsfile) REFUSE(WEAK, getfsspec)

/* Transfers inside the kernel, or on glibc's threads */
REFUSE_IF(WEAK, SIM_FD(a) || SIM_FD(c), splice) SYSCALL(splice)
REFUSE_IF(WEAK, SIM_FD(a) || SIM_FD(b), tee) SYSCALL(tee)
REFUSE_IF(WEAK, SIM_FD(a), vmsplice) SYSCALL(vmsplice)
REFUSE(WEAK, aio_read) REFUSE(WEAK, aio_read64) REFUSE(WEAK, aio_write) REFUSE(WEAK, aio_write64)
REFUSE(WEAK, aio_fsync) REFUSE(WEAK, aio_fsync64)
REFUSE(WEAK, lio_listio) REFUSE(WEAK, lio_listio64)

/* Functions of glibc that look at paths by themselves */
REFUSE(WEAK, ftw) REFUSE(WEAK, ftw64) REFUSE(WEAK, nftw) REFUSE(WEAK, nftw64) REFUSE(WEAK, fts_open)
REFUSE(WEAK, fts64_open) REFUSE(WEAK, mktemp) REFUSE(STRONG, tempnam) REFUSE(STRONG, tmpnam)
REFUSE(STRONG, tmpnam_r) REFUSE(WEAK, ftok) REFUSE(WEAK, setmntent) REFUSE(WEAK, __setmntent)
REFUSE(STRONG, wordexp) REFUSE(WEAK, getwd) REFUSE(WEAK, __getwd_chk)
REFUSE_IF(WEAK, SIM_FD(a), getdirentries) REFUSE_IF(WEAK, SIM_FD(a), getdirentries64)

/* Functions that write to the host's files, or read who is logged in */
REFUSE_GLIBCS(login) REFUSE_GLIBCS(logout)
REFUSE(STRONG, getutent) REFUSE(WEAK, getutent_r) REFUSE(STRONG, getutid) REFUSE(WEAK, getutid_r)
REFUSE(STRONG, getutline) REFUSE(WEAK, getutline_r) REFUSE(STRONG, getutxent)
REFUSE(STRONG, getutxid) REFUSE(STRONG, getutxline) REFUSE(WEAK, ttyslot)
REFUSE(WEAK, logwtmp) REFUSE(WEAK, updwtmp) REFUSE(WEAK, updwtmpx) REFUSE(WEAK, pututline)
REFUSE(STRONG, pututxline) REFUSE(WEAK, lckpwdf) REFUSE(WEAK, sethostid)

/* Calls that would ask the host's kernel or name server from inside glibc */
REFUSE(WEAK, res_query) REFUSE(WEAK, res_search) REFUSE(WEAK, res_send) REFUSE(WEAK, res_nquery)
REFUSE(WEAK, res_nsearch) REFUSE(WEAK, res_nsend) REFUSE(WEAK, res_querydomain)
REFUSE(STRONG, gethostent) REFUSE(STRONG, getnetbyname)
REFUSE(STRONG, getnetbyaddr) REFUSE(WEAK, bindresvport) REFUSE(WEAK, rresvport) REFUSE(WEAK, rcmd)
REFUSE(WEAK, rexec)
REFUSE(STRONG, gethostent_r) REFUSE(WEAK, getnetbyname_r) REFUSE(WEAK, getnetbyaddr_r)
REFUSE(STRONG, getnetent) REFUSE(WEAK, getnetent_r) REFUSE(STRONG, ether_hostton)
REFUSE(STRONG, ether_ntohost) REFUSE(WEAK, rresvport_af) REFUSE(WEAK, ruserok)
REFUSE(WEAK, ruserok_af) REFUSE(WEAK, iruserok) REFUSE(WEAK, iruserok_af) REFUSE(WEAK, __ivaliduser)
REFUSE(WEAK, ruserpass)
REFUSE_IF(WEAK, SIM_FD(a), getipv4sourcefilter) REFUSE_IF(WEAK, SIM_FD(a), setipv4sourcefilter)
REFUSE_IF(WEAK, SIM_FD(a), isfdtype)

/* A seventh argument is on the stack on x86-64. */
#define REFUSE_SEVEN(condition, name)                                                  \
    HOOK(WEAK, int, name, long a, long b, long c, long d, long e, long f, long g) { \
        if (condition) edo__hooks->not_simulated(#name);                               \
        return REAL(name)(a, b, c, d, e, f, g);                                        \
    }
REFUSE_SEVEN(edo__io_is_simulated(), res_nquerydomain) REFUSE_SEVEN(edo__io_is_simulated(), rcmd_af)
REFUSE_SEVEN(edo__io_is_simulated(), rexec_af)
REFUSE_SEVEN(SIM_FD(a), getsourcefilter) REFUSE_SEVEN(SIM_FD(a), setsourcefilter)

/* The forerunners of sigaction and sigprocmask */
REFUSE(WEAK, sigset) REFUSE(WEAK, sighold) REFUSE(WEAK, sigrelse)
REFUSE(STRONG, sigblock) REFUSE(STRONG, sigsetmask) REFUSE(WEAK, siggetmask) REFUSE(WEAK, sigstack)
REFUSE(WEAK, sigpause) REFUSE(WEAK, __sigpause) REFUSE(WEAK, __xpg_sigpause)

/* System calls that glibc has no function for */
REFUSE_SYSCALL(clone3) REFUSE_SYSCALL(openat2)
REFUSE_SYSCALL(io_uring_setup) X86_64_ONLY(REFUSE_SYSCALL(getdents))

/* A stream from fopencookie has no room for wide characters. */
#define REFUSE_WIDE(stream, name) \
    REFUSE_IF(WEAK, SIM_FILE(stream), name) REFUSE_IF(WEAK, SIM_FILE(stream), name##_unlocked)
REFUSE_WIDE(a, fgetwc) REFUSE_WIDE(a, getwc) REFUSE_WIDE(c, fgetws)
REFUSE_WIDE(b, fputwc) REFUSE_WIDE(b, putwc) REFUSE_WIDE(b, fputws)
REFUSE_IF(WEAK, SIM_FILE(d), __fgetws_chk) REFUSE_IF(WEAK, SIM_FILE(d), __fgetws_unlocked_chk)
REFUSE_IF(WEAK, SIM_FILE(b), ungetwc)
REFUSE_WIDE(stdin, getwchar) REFUSE_WIDE(stdout, putwchar)
REFUSE_IF(WEAK, SIM_FILE(stdout), vwprintf) REFUSE_IF(WEAK, SIM_FILE(stdout), __vwprintf_chk)

/* The form that takes a va_list, and the variadic one. */
#define REFUSE_FORMATTED(listed, name, parameters, arguments)                           \
    HOOK(WEAK, int, listed, EDO__UNWRAP parameters, const void *format, va_list rest) { \
        if (SIM_FILE(s)) edo__hooks->not_simulated(#name);                              \
        return REAL(listed)(EDO__UNWRAP arguments, format, rest);                       \
    }                                                                                   \
    VARIADIC_HOOK(WEAK, name, (EDO__UNWRAP parameters, const void *format, ...),        \
                  edo__hook_##listed(EDO__UNWRAP arguments, format, rest))
REFUSE_FORMATTED(vfwprintf, fwprintf, (FILE *s), (s))
REFUSE_FORMATTED(__vfwprintf_chk, __fwprintf_chk, (FILE *s, int level), (s, level))
REFUSE_FORMATTED(__isoc23_vfwscanf, __isoc23_fwscanf, (FILE *s), (s))
REFUSE_FORMATTED(vfwscanf, fwscanf, (FILE *s), (s))
REFUSE_FORMATTED(__isoc99_vfwscanf, __isoc99_fwscanf, (FILE *s), (s))
VARIADIC_HOOK(WEAK, wprintf, (const void *format, ...), edo__hook_vfwprintf(stdout, format, rest))
VARIADIC_HOOK(WEAK, __wprintf_chk, (int level, const void *format, ...),
              edo__hook___vfwprintf_chk(stdout, level, format, rest))

HOOK_FILE(refused, mkfifo);
