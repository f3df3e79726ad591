/* The flags of edo-sim-race put this in front of each source file. It has nothing for a program to
 * use.
 *
 * It sends the file's calls of libc's functions on memory, and of those that are not thread-safe,
 * through the race check. Code that was not rebuilt keeps calling libc, since the check could not
 * see how it orders its accesses. */
#ifndef EDO_SIM_INSTRUMENT_H
#define EDO_SIM_INSTRUMENT_H

/* NOLINTBEGIN(bugprone-reserved-identifier): the builtins' names are the compiler's, and C++ also
 * reserves those with two underscores inside, as all of edo's private names have. */
#if defined __has_feature && !defined __ASSEMBLER__
#if __has_feature(thread_sanitizer)
#define EDO__INSTRUMENTED
#endif
#elif defined __SANITIZE_THREAD__ && !defined __ASSEMBLER__
#define EDO__INSTRUMENTED
#endif

#ifdef EDO__INSTRUMENTED

#pragma redefine_extname aligned_alloc edo__race_aligned_alloc
#pragma redefine_extname asctime edo__race_asctime
#pragma redefine_extname bzero edo__race_bzero
#pragma redefine_extname calloc edo__race_calloc
#pragma redefine_extname clearenv edo__race_clearenv
#pragma redefine_extname ctime edo__race_ctime
#pragma redefine_extname drand48 edo__race_drand48
#pragma redefine_extname free edo__race_free
#pragma redefine_extname getenv edo__race_getenv
#pragma redefine_extname getgrgid edo__race_getgrgid
#pragma redefine_extname getgrnam edo__race_getgrnam
#pragma redefine_extname getprotobyname edo__race_getprotobyname
#pragma redefine_extname getpwnam edo__race_getpwnam
#pragma redefine_extname getpwuid edo__race_getpwuid
#pragma redefine_extname getservbyname edo__race_getservbyname
#pragma redefine_extname gmtime edo__race_gmtime
#pragma redefine_extname localtime edo__race_localtime
#pragma redefine_extname lrand48 edo__race_lrand48
#pragma redefine_extname malloc edo__race_malloc
#pragma redefine_extname memchr edo__race_memchr
#pragma redefine_extname memcmp edo__race_memcmp
#pragma redefine_extname memcpy edo__race_memcpy
#pragma redefine_extname memmove edo__race_memmove
#pragma redefine_extname mempcpy edo__race_mempcpy
#pragma redefine_extname memset edo__race_memset
#pragma redefine_extname mrand48 edo__race_mrand48
#pragma redefine_extname munmap edo__race_munmap
#pragma redefine_extname printf edo__race_printf
#pragma redefine_extname pthread_getspecific edo__race_pthread_getspecific
#pragma redefine_extname putenv edo__race_putenv
#pragma redefine_extname puts edo__race_puts
#pragma redefine_extname qsort edo__race_qsort
#pragma redefine_extname realloc edo__race_realloc
#pragma redefine_extname setenv edo__race_setenv
#pragma redefine_extname snprintf edo__race_snprintf
#pragma redefine_extname sprintf edo__race_sprintf
#pragma redefine_extname srand48 edo__race_srand48
#pragma redefine_extname stpcpy edo__race_stpcpy
#pragma redefine_extname strcasecmp edo__race_strcasecmp
#pragma redefine_extname strcat edo__race_strcat
#pragma redefine_extname strchr edo__race_strchr
#pragma redefine_extname strcmp edo__race_strcmp
#pragma redefine_extname strcpy edo__race_strcpy
#pragma redefine_extname strcspn edo__race_strcspn
#pragma redefine_extname strdup edo__race_strdup
#pragma redefine_extname strlen edo__race_strlen
#pragma redefine_extname strncasecmp edo__race_strncasecmp
#pragma redefine_extname strncat edo__race_strncat
#pragma redefine_extname strncmp edo__race_strncmp
#pragma redefine_extname strncpy edo__race_strncpy
#pragma redefine_extname strndup edo__race_strndup
#pragma redefine_extname strnlen edo__race_strnlen
#pragma redefine_extname strrchr edo__race_strrchr
#pragma redefine_extname strspn edo__race_strspn
#pragma redefine_extname strstr edo__race_strstr
#pragma redefine_extname strtok edo__race_strtok
#pragma redefine_extname tss_get edo__race_tss_get
#pragma redefine_extname unsetenv edo__race_unsetenv
#pragma redefine_extname vsnprintf edo__race_vsnprintf
#pragma redefine_extname vsprintf edo__race_vsprintf
#pragma redefine_extname edo_log edo__race_log
#pragma redefine_extname __printf_chk edo__race_printf_chk

#if !defined __clang__ && __GNUC__ >= 11
#pragma GCC diagnostic ignored "-Wtsan" /* says that fences are not supported; here they are */
#endif

/* Before version 16, clang copies a struct by calling libc. */
#if defined __clang__ && __clang_major__ < 16
__asm__(".set memcpy, edo__race_memcpy\n"
        ".set memmove, edo__race_memmove\n"
        ".set memset, edo__race_memset");
#endif

/* The empty symbol __TMC_END__ is at this section's first multiple of 8, and can hide a variable at
 * that address from libbacktrace's search. So a spare byte goes there. */
__asm__(".pushsection edo_node_local, \"awG\", %progbits, edo__node_local_start, comdat\n"
        ".balign 8\n"
        ".byte 0\n"
        ".popsection");

/* _FORTIFY_SOURCE and libstdc++ name the builtins, which gcc expands without instrumenting them. */
#ifdef __cplusplus
extern "C" {
#endif
typedef __SIZE_TYPE__ edo__size;
void *edo__race_memcpy_chk(void *, const void *, edo__size, edo__size);
void *edo__race_memmove_chk(void *, const void *, edo__size, edo__size);
void *edo__race_mempcpy_chk(void *, const void *, edo__size, edo__size);
void *edo__race_memset_chk(void *, int, edo__size, edo__size);
char *edo__race_stpcpy_chk(char *, const char *, edo__size);
char *edo__race_strcat_chk(char *, const char *, edo__size);
char *edo__race_strcpy_chk(char *, const char *, edo__size);
char *edo__race_strncat_chk(char *, const char *, edo__size, edo__size);
char *edo__race_strncpy_chk(char *, const char *, edo__size, edo__size);
int edo__race_snprintf_chk(char *, edo__size, int, edo__size, const char *, ...);
int edo__race_sprintf_chk(char *, int, edo__size, const char *, ...);
int edo__race_vsnprintf_chk(char *, edo__size, int, edo__size, const char *, __builtin_va_list);
int edo__race_vsprintf_chk(char *, int, edo__size, const char *, __builtin_va_list);
#ifdef __cplusplus
}
#endif

#define __builtin___memcpy_chk edo__race_memcpy_chk
#define __builtin___memmove_chk edo__race_memmove_chk
#define __builtin___mempcpy_chk edo__race_mempcpy_chk
#define __builtin___memset_chk edo__race_memset_chk
#define __builtin___snprintf_chk edo__race_snprintf_chk
#define __builtin___sprintf_chk edo__race_sprintf_chk
#define __builtin___stpcpy_chk edo__race_stpcpy_chk
#define __builtin___strcat_chk edo__race_strcat_chk
#define __builtin___strcpy_chk edo__race_strcpy_chk
#define __builtin___strncat_chk edo__race_strncat_chk
#define __builtin___strncpy_chk edo__race_strncpy_chk
#define __builtin___vsnprintf_chk edo__race_vsnprintf_chk
#define __builtin___vsprintf_chk edo__race_vsprintf_chk
#ifndef __clang__
#define __builtin_memcpy(...) edo__race_memcpy_chk(__VA_ARGS__, __SIZE_MAX__)
#define __builtin_memmove(...) edo__race_memmove_chk(__VA_ARGS__, __SIZE_MAX__)
#define __builtin_memset(...) edo__race_memset_chk(__VA_ARGS__, __SIZE_MAX__)
#endif

#endif
/* NOLINTEND(bugprone-reserved-identifier) */
#endif
