/* Narrows a thread's affinity mask, and remembers what it was. */
#include "runtime/util/pinning.h"

#include "runtime/util/base.h"
#include "runtime/util/cpus.h"

#include <stdlib.h>

struct pinning {
    edo__cpu_mask whole, narrow;
};

static EDO__THREAD_LOCAL struct pinning *pinning;

static int set_mask(const cpu_set_t *mask) {
    return sched_setaffinity(0, sizeof(edo__cpu_mask), mask) < 0 ? -errno : 0;
}

static int narrow_to(struct pinning *masks, unsigned index) {
    const size_t size = sizeof masks->whole;
    if (sched_getaffinity(0, size, masks->whole) < 0) return -errno;
    unsigned count = (unsigned)CPU_COUNT_S(size, masks->whole);
    assert(count > 0);
    size_t cpu = 0;
    for (unsigned skip = index % count; !CPU_ISSET_S(cpu, size, masks->whole) || skip-- > 0;) cpu++;
    CPU_SET_S(cpu, size, masks->narrow);
    return set_mask(masks->narrow);
}

int edo__pin_thread(unsigned index) {
    assert(!pinning);
    struct pinning *masks = calloc(1, sizeof *masks);
    int rc = masks ? narrow_to(masks, index) : -ENOMEM;
    if (rc == 0)
        pinning = masks;
    else
        free(masks);
    return rc;
}

/* These fail only if the process has lost all of the mask's CPUs. The kernel has then chosen others
 * for the thread. */

void edo__suspend_pinning(void) {
    if (pinning) (void)set_mask(pinning->whole);
}

void edo__resume_pinning(void) {
    if (pinning) (void)set_mask(pinning->narrow);
}

void edo__unpin_thread(void) {
    edo__suspend_pinning();
    free(EDO_STEAL(pinning));
}

int edo__create_thread(pthread_t *out, const pthread_attr_t *attributes, void *(*fn)(void *),
                       void *arg) {
    edo__suspend_pinning();
    int error = pthread_create(out, attributes, fn, arg);
    edo__resume_pinning();
    return error;
}
