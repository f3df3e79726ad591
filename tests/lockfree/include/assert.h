/* The guest's assert, which orders nothing. A condition that names an atomic variable loads it with
 * acquire, and that could stand in for an order which production, without assertions, lacks. */
#pragma GCC system_header
#include_next <assert.h>

void *host_assertion_begins(void);
void host_assertion_ends(void *clock);

#undef assert
#define assert(condition)                                                          \
    __extension__({                                                                \
        void *clock_before = host_assertion_begins();                              \
        if (!(condition)) __assert_fail(#condition, __FILE__, __LINE__, __func__); \
        host_assertion_ends(clock_before);                                         \
    })
