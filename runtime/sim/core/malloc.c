/* The hooks of malloc and its kin. They tell the nodes' accounts and the race check of each block,
 * and leave the work to the next allocator: glibc's, a sanitizer's or one in a shared library.
 *
 * A sanitizer allocates while it starts, so this file is never instrumented. It is always
 * optimized: a hook must jump to a sanitizer's malloc, since the leak checker knows the loader's
 * blocks by their caller. */
#include "libc-hooks/hook.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/plain_allocation.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define CALLER __builtin_return_address(0)

EDO__INLINE void *allocated(void *block, size_t size, enum edo__charge charge, const void *caller) {
    if (block) EDO__RACE_CHECK(allocated, block, size);
    if (charge == EDO__COUNTED) edo__account_add(charge, block, size, caller);
    return block;
}

static void *refuse(void) {
    errno = ENOMEM;
    return NULL;
}

EDO__INLINE struct edo__account *plain_account(const void *caller) {
    return edo__is_in_executable(caller) ? edo__plain_account() : NULL;
}

/* The body of a hook. */
#define ALLOCATE(call, size)                                               \
    struct edo__account *account = plain_account(CALLER);                  \
    if (EDO__LIKELY(account)) {                                            \
        edo__count_call(&account->requests);                               \
        return edo__plain_add(account, call, size, CALLER);                \
    }                                                                      \
    if (!edo__simulating) return call;                                     \
    enum edo__charge charge = edo__account_ask_malloc(NULL, size, CALLER); \
    if (charge == EDO__REFUSED) return refuse();                           \
    if (edo__malloc_watch == EDO__BY_SANITIZER) return call;               \
    return allocated(call, size, charge, CALLER)

HOOK(OPTIONAL, void *, malloc, size_t size) {
    ALLOCATE(REAL(malloc)(size), size);
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__libc_calloc(size_t count, size_t size);

/* A static program has no next one, and must live to be told that it cannot be simulated. */
HOOK(OPTIONAL, void *, calloc, size_t count, size_t size) {
    void *(*next)(size_t, size_t) = REAL(calloc);
    if (!next) next = __libc_calloc;
    size_t total = size && count > SIZE_MAX / size ? SIZE_MAX : count * size;
    ALLOCATE(next(count, size), total);
}

HOOK(OPTIONAL, void *, memalign, size_t alignment, size_t size) {
    ALLOCATE(REAL(memalign)(alignment, size), size);
}

HOOK(OPTIONAL, void *, aligned_alloc, size_t alignment, size_t size) {
    ALLOCATE(REAL(aligned_alloc)(alignment, size), size);
}

HOOK(OPTIONAL, void *, valloc, size_t size) {
    ALLOCATE(REAL(valloc)(size), size);
}

HOOK(OPTIONAL, void *, pvalloc, size_t size) {
    ALLOCATE(REAL(pvalloc)(size), size);
}

HOOK(OPTIONAL, int, posix_memalign, void **out, size_t alignment, size_t size) {
    if (!edo__simulating) return REAL(posix_memalign)(out, alignment, size);
    enum edo__charge charge = edo__account_ask_malloc(NULL, size, CALLER);
    if (charge == EDO__REFUSED) return ENOMEM;
    if (edo__malloc_watch == EDO__BY_SANITIZER) return REAL(posix_memalign)(out, alignment, size);
    int error = REAL(posix_memalign)(out, alignment, size);
    if (error != EINVAL) allocated(error ? NULL : *out, size, charge, CALLER);
    return error;
}

HOOK(OPTIONAL, void *, realloc, void *block, size_t size) {
    struct edo__account *account = plain_account(CALLER);
    if (EDO__LIKELY(account && size)) {
        if (!block || !edo__block_shrinks(block, size)) edo__count_call(&account->requests);
        void *moved = REAL(realloc)(block, size);
        if (block && moved && moved != block) edo__block_forget(block);
        return edo__plain_add(account, moved, size, CALLER);
    }
    if (!edo__simulating) return REAL(realloc)(block, size);
    enum edo__charge charge = edo__account_ask_malloc(block, size, CALLER);
    if (charge == EDO__REFUSED) return refuse();
    if (edo__malloc_watch == EDO__BY_SANITIZER)
        return block ? REAL(realloc)(block, size) : REAL(malloc)(size);
    void *moved = REAL(realloc)(block, size);
    if (block && (moved || size == 0)) edo__account_remove(block);
    return allocated(moved, size, charge, CALLER);
}

/* A sanitizer's, or mimalloc's, would pass no realloc. This jumps to it, as glibc's does. */
HOOK(OPTIONAL, void *, reallocarray, void *block, size_t count, size_t size) {
    size_t total = 0;
    return __builtin_mul_overflow(count, size, &total) ? refuse() : realloc(block, total);
}

HOOK(OPTIONAL, void, free, void *block) {
    if (block && edo__simulating && edo__malloc_watch == EDO__BY_HOOKS) edo__block_forget(block);
    REAL(free)(block);
}

/* ---- Copies of strings. A sanitizer's, or mimalloc's, would pass no malloc. ---- */

static char *copy_text(const char *text, size_t length) {
    char *copy = REAL(malloc)(length + 1);
    if (copy) *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}

HOOK(OPTIONAL, char *, strdup, const char *text) {
    size_t length = edo__simulating ? strlen(text) : 0;
    bool copies = edo__simulating && edo__malloc_watch == EDO__BY_HOOKS;
    ALLOCATE(copies ? copy_text(text, length) : REAL(strdup)(text), length + 1);
}

/* ASan's calls its own malloc, and the block would pass for one that ASan keeps for itself. */
HOOK(OPTIONAL, char *, strndup, const char *text, size_t limit) {
    size_t length = edo__simulating ? strnlen(text, limit) : 0;
    bool copies = edo__simulating && edo__malloc_watch != EDO__BY_NOBODY;
    ALLOCATE(copies ? copy_text(text, length) : REAL(strndup)(text, limit), length + 1);
}

/* Volatile, since the compiler does not know that the names may be the same function. */
bool edo__malloc_is_hooked(void) {
    const void *volatile theirs[] = {(const void *)malloc, (const void *)free};
    return theirs[0] == (const void *)edo__hook_malloc && theirs[1] == (const void *)edo__hook_free;
}
