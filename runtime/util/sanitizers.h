/* The sanitizers' calls. Each is NULL unless the program has it, so a program built with a
 * sanitizer works against an edo built without. */
#ifndef EDO_RUNTIME_UTIL_SANITIZERS_H
#define EDO_RUNTIME_UTIL_SANITIZERS_H

#include "runtime/util/base.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
EDO__OPTIONAL void __asan_unpoison_memory_region(const volatile void *start, size_t size);
EDO__OPTIONAL const char *__asan_get_report_description(void);
EDO__OPTIONAL void __lsan_ignore_object(const void *block);
EDO__OPTIONAL void __lsan_register_root_region(const void *start, size_t size);
EDO__OPTIONAL void __lsan_unregister_root_region(const void *start, size_t size);
EDO__OPTIONAL int __lsan_do_recoverable_leak_check(void);
EDO__OPTIONAL void __sanitizer_start_switch_fiber(void **fake, const void *bottom, size_t size);
EDO__OPTIONAL void __sanitizer_finish_switch_fiber(void *fake, const void **bottom, size_t *size);
EDO__OPTIONAL void __sanitizer_set_death_callback(void (*)(void));
EDO__OPTIONAL int __sanitizer_get_ownership(const volatile void *block);
EDO__OPTIONAL int __sanitizer_install_malloc_and_free_hooks(void (*allocated)(const volatile void *,
                                                                              size_t),
                                                            void (*freed)(const volatile void *));
EDO__OPTIONAL void *__tsan_get_current_fiber(void);
EDO__OPTIONAL void *__tsan_create_fiber(unsigned flags);
EDO__OPTIONAL void __tsan_destroy_fiber(void *fiber);
EDO__OPTIONAL void __tsan_switch_to_fiber(void *fiber, unsigned flags);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#if defined(__SANITIZE_THREAD__)
#define EDO__BUILT_WITH_TSAN true
#elif defined(__has_feature)
#define EDO__BUILT_WITH_TSAN __has_feature(thread_sanitizer)
#else
#define EDO__BUILT_WITH_TSAN false
#endif

#endif
