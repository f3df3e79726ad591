/* The hooks that ask about the machine: its names, its size, its load and what the process has used
 * of it. */
#include "libc-hooks/machine.h"

#include "libc-hooks/descriptors.h"
#include "libc-hooks/hook.h"
#include "libc-hooks/timespec.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <unistd.h>

static struct edo__machine machine(void) {
    return edo__hooks->machine->describe();
}

/* ---- Names ---- */

#define NO_DOMAIN "(none)"

HOOK(STRONG, int, uname, struct utsname *out) {
    if (!edo__io_is_simulated()) return REAL(uname)(out);
    if (!out) return edo__hook_fails(EFAULT);
    /* The release is the one whose system calls syscall.c knows. */
    *out = (struct utsname){"Linux", .release = "6.1.0", .version = "#1 SMP edo",
                            .machine = "aarch64", .domainname = NO_DOMAIN};
    X86_64_ONLY(strncpy(out->machine, "x86_64", sizeof out->machine);)
    (void)snprintf(out->nodename, sizeof out->nodename, "%s", machine().name);
    return 0;
}
SYSCALL(uname)

HOOK(WEAK, int, gethostname, char *buffer, size_t size) {
    if (!edo__hooks) return REAL(gethostname)(buffer, size);
    return memccpy(buffer, machine().name, '\0', size) ? 0 : edo__hook_fails(ENAMETOOLONG);
}

HOOK(WEAK, int, __gethostname_chk, char *buffer, size_t size, size_t buffer_size) {
    return size <= buffer_size ? edo__hook_gethostname(buffer, size)
                               : REAL(__gethostname_chk)(buffer, size, buffer_size);
}

HOOK(WEAK, int, getdomainname, char *buffer, size_t size) {
    if (!edo__io_is_simulated()) return REAL(getdomainname)(buffer, size);
    memccpy(buffer, NO_DOMAIN, '\0', size);
    return 0;
}

HOOK(WEAK, int, __getdomainname_chk, char *buffer, size_t size, size_t buffer_size) {
    return size <= buffer_size ? edo__hook_getdomainname(buffer, size)
                               : REAL(__getdomainname_chk)(buffer, size, buffer_size);
}

HOOK(WEAK, long, gethostid, void) {
    return edo__io_is_simulated() ? (int32_t)machine().id : REAL(gethostid)();
}

/* ---- Size ---- */

static uint64_t free_memory(void) {
    return machine().memory / 4 * 3;
}

static long soft_limit(__rlimit_resource_t resource) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0 || limit.rlim_cur > LONG_MAX) return -1;
    return (long)limit.rlim_cur;
}

HOOK(WEAK, long, sysconf, int name) {
    UNHOOKED_FOR_SANITIZERS();
    if (!edo__io_is_simulated()) return REAL(sysconf)(name);
    switch (name) {
    case _SC_NPROCESSORS_CONF:
    case _SC_NPROCESSORS_ONLN: return machine().cpus;
    case _SC_PHYS_PAGES: return (long)(machine().memory / (uint64_t)getpagesize());
    case _SC_AVPHYS_PAGES: return (long)(free_memory() / (uint64_t)getpagesize());
    case _SC_OPEN_MAX: return soft_limit(RLIMIT_NOFILE);
    case _SC_CHILD_MAX: return soft_limit(RLIMIT_NPROC);
    case _SC_SIGQUEUE_MAX: return soft_limit(RLIMIT_SIGPENDING);
    case _SC_ARG_MAX: return 2 << 20;
    case _SC_LEVEL1_ICACHE_SIZE:
    case _SC_LEVEL1_DCACHE_SIZE: return 32 << 10;
    case _SC_LEVEL2_CACHE_SIZE: return 1 << 20;
    case _SC_LEVEL3_CACHE_SIZE: return 32 << 20;
    case _SC_LEVEL1_ICACHE_ASSOC:
    case _SC_LEVEL1_DCACHE_ASSOC:
    case _SC_LEVEL2_CACHE_ASSOC:
    case _SC_LEVEL3_CACHE_ASSOC: return 8;
    case _SC_LEVEL1_ICACHE_LINESIZE:
    case _SC_LEVEL1_DCACHE_LINESIZE:
    case _SC_LEVEL2_CACHE_LINESIZE:
    case _SC_LEVEL3_CACHE_LINESIZE: return 64;
    case _SC_LEVEL4_CACHE_SIZE:
    case _SC_LEVEL4_CACHE_ASSOC:
    case _SC_LEVEL4_CACHE_LINESIZE: return 0;
    default: return REAL(sysconf)(name); /* constants, and the sizes of a page and a signal frame */
    }
}

HOOK_ALIAS(WEAK, __sysconf, sysconf);

#define SAME_AS_SYSCONF(type, name, key)                                             \
    HOOK(WEAK, type, name, void) {                                                   \
        return edo__io_is_simulated() ? (type)edo__hook_sysconf(key) : REAL(name)(); \
    }

/* clang-format off */
SAME_AS_SYSCONF(int, get_nprocs, _SC_NPROCESSORS_ONLN)
SAME_AS_SYSCONF(int, get_nprocs_conf, _SC_NPROCESSORS_CONF)
SAME_AS_SYSCONF(long, get_phys_pages, _SC_PHYS_PAGES)
SAME_AS_SYSCONF(long, get_avphys_pages, _SC_AVPHYS_PAGES)
/* clang-format on */

/* ---- Load and use. Strict mode allows these clock reads, since edo has no call in their place. */

HOOK(STRONG, int, sysinfo, struct sysinfo *out) {
    if (!edo__io_is_simulated()) return REAL(sysinfo)(out);
    if (!out) return edo__hook_fails(EFAULT);
    int64_t uptime = edo__hooks->clock(NULL, EDO__MONOTONIC);
    memset(out, 0, sizeof *out);
    out->uptime = uptime / SECOND + (uptime % SECOND > 0); /* Linux rounds up */
    out->totalram = machine().memory;
    out->freeram = free_memory();
    out->procs = (unsigned short)machine().threads;
    out->mem_unit = 1;
    return 0;
}
SYSCALL(sysinfo)

HOOK(STRONG, int, getloadavg, double *averages, int count) {
    if (!edo__io_is_simulated()) return REAL(getloadavg)(averages, count);
    int filled = 0;
    for (; filled < count && filled < 3; filled++) averages[filled] = 0;
    return filled;
}

HOOK(STRONG, clock_t, times, struct tms *out) {
    if (!edo__io_is_simulated()) return REAL(times)(out);
    int64_t tick = SECOND / REAL(sysconf)(_SC_CLK_TCK);
    if (out) *out = (struct tms){.tms_utime = edo__hooks->clock(NULL, EDO__CPU_TIME) / tick};
    return edo__hooks->clock(NULL, EDO__MONOTONIC) / tick;
}
SYSCALL(times)

HOOK(WEAK, int, getrusage, int whose, struct rusage *out) {
    enum { RESIDENT_KIB = 1024 }; /* the real figure would depend on the build */
    UNHOOKED_FOR_SANITIZERS();
    if (!edo__io_is_simulated()) return REAL(getrusage)(whose, out);
    if (whose != RUSAGE_SELF && whose != RUSAGE_THREAD && whose != RUSAGE_CHILDREN)
        return edo__hook_fails(EINVAL);
    if (!out) return edo__hook_fails(EFAULT);
    memset(out, 0, sizeof *out);
    if (whose == RUSAGE_CHILDREN) return 0;
    int64_t used = edo__hooks->clock(NULL, EDO__CPU_TIME);
    out->ru_utime = (struct timeval){used / SECOND, used % SECOND / 1000};
    out->ru_maxrss = RESIDENT_KIB;
    return 0;
}
SYSCALL(getrusage)

/* ---- Locked memory. Nothing is paged out of a node, and a real lock would hold for all. ---- */

#define SUCCEEDS(binding, name)                                  \
    HOOK(binding, int, name, long a, long b, long c) {           \
        return edo__io_is_simulated() ? 0 : REAL(name)(a, b, c); \
    }                                                            \
    SYSCALL(name)

/* clang-format off */
SUCCEEDS(STRONG, mlock) SUCCEEDS(WEAK, mlock2) SUCCEEDS(STRONG, munlock)
SUCCEEDS(STRONG, mlockall) SUCCEEDS(STRONG, munlockall)

HOOK_FILE(machine, uname);
