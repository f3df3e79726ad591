/* Asks the kernel for what pages.h offers, and does it by hand where the kernel will not. */
#include "runtime/sim/core/pages.h"

#include "libc-hooks/lookup.h"
#include "runtime/sim/core/failure.h"

#include <linux/mman.h>
#include <string.h>
#include <sys/syscall.h>

static long ask_kernel(long number, char *start, size_t size, long a, long b, long c) {
    static long (*libc_syscall)(long number, ...);
    if (!libc_syscall) libc_syscall = (long (*)(long, ...))edo__hooks_find_in_libc("syscall");
    assert(size > 0);
    int saved_errno = errno;
    long result = libc_syscall(number, start, size, a, b, c, 0L);
    errno = saved_errno;
    return result;
}

char *edo__pages_map(char *start, size_t size) {
    long flags = MAP_PRIVATE | MAP_ANONYMOUS | (start ? MAP_FIXED : 0);
    long address = ask_kernel(SYS_mmap, start, size, PROT_READ | PROT_WRITE, flags, -1);
    if (address == -1) EDO__FAIL(EDO_SIM_LIMIT, "the simulator ran out of memory");
    start = (char *)address; /* NOLINT(performance-no-int-to-ptr) */
    /* A huge page would be split at the first move, into 512 that each move would then carry. */
    ask_kernel(SYS_madvise, start, size, MADV_NOHUGEPAGE, 0, 0);
    return start;
}

void edo__pages_unmap(char *start, size_t size) {
    ask_kernel(SYS_munmap, start, size, 0, 0, 0);
}

/* The kernel refuses for locked memory. */
void edo__pages_clear(char *start, size_t size) {
    if (ask_kernel(SYS_madvise, start, size, MADV_DONTNEED, 0, 0) != 0) memset(start, 0, size);
}

/* MREMAP_DONTUNMAP leaves no hole for another thread's mmap. It needs Linux 5.7. */
void edo__pages_move(char *to, char *from, size_t size) {
    long flags = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
    if (ask_kernel(SYS_mremap, from, size, (long)size, flags, (long)to) != -1) return;
    memcpy(edo__pages_map(to, size), from, size); /* a call that failed may have unmapped it */
}
