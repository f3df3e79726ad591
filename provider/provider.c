/* Hands the vtables to a wrapper and checks what comes back. */
#include "provider/provider.h"

#include <string.h>

/* Every table is a size, a context, and then nothing but entries. */
static bool is_complete(const void *table, size_t size) {
    void (*entry)(void) = NULL;
    for (size_t at = offsetof(edo_time_provider, now); at < size; at += sizeof entry) {
        memcpy((void *)&entry, (const char *)table + at, sizeof entry);
        if (!entry) return false;
    }
    return true;
}

int edo__providers_wrap(struct edo__providers *providers,
                        void (*wrap)(edo_providers *providers, void *arg), void *arg) {
    edo_providers view = {
        .size = sizeof view,
        .time = &providers->time,
        .task = &providers->task,
        .network = &providers->network,
        .random = &providers->random,
        .storage = &providers->storage,
    };
    wrap(&view, arg);
    bool complete = is_complete(view.time, sizeof *view.time) &&
                    is_complete(view.task, sizeof *view.task) &&
                    is_complete(view.network, sizeof *view.network) &&
                    is_complete(view.random, sizeof *view.random) &&
                    is_complete(view.storage, sizeof *view.storage);
    return complete ? 0 : -EINVAL;
}
