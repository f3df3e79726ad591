/* The hooks for stdio streams.
 *
 * glibc locks a stream for a thread, and all tasks are one thread. So each call that may wait in
 * the middle of changing a stream takes the run's lock on it first. */
#include "libc-hooks/files.h"
#include "libc-hooks/hook.h"
#include "libc-hooks/sync.h"

#include <execinfo.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static FILE *standard(FILE *stream) {
    return edo__hooks && edo__fileno(stream) <= STDERR_FILENO ? EDO__FILES->standard_stream(stream)
                                                              : NULL;
}

/* Each node has its own stdin, stdout and stderr, but a program may have copied those variables
 * elsewhere, as C++'s cout has. */
static FILE *own(FILE *stream) {
    FILE *callers = standard(stream);
    return callers ? callers : stream;
}

/* NULL stands for all streams, as in fflush. */
static bool may_wait(const FILE *stream) {
    if (!stream) return edo__io_is_simulated();
    return edo__stream_has_simulated_fd(stream) &&
           !edo__hooks->descriptors->writes_to_log(edo__fileno(stream));
}

static struct edo__stream *lock(FILE *stream, bool waits) {
    return stream && may_wait(stream) ? EDO__FILES->lock_stream(stream, waits) : NULL;
}

static void unlock(struct edo__stream **held) {
    if (*held) EDO__FILES->unlock_stream(*held);
}

/* glibc may call the program back with one of the host's streams locked, as for fopencookie. */
#define STREAM_CALL(stream) EDO__LIBC_CALL(true, may_wait(own(stream)) ? EDO__HOOK_NAME : NULL)

#define LOCK(stream)        \
    (stream) = own(stream); \
    STREAM_CALL(stream);    \
    __attribute__((cleanup(unlock), unused)) struct edo__stream *held = lock(stream, true)

/* The value of `call`, which is made in the scope of the declaration `begin`. */
#define AFTER(begin, call) \
    __extension__({        \
        begin;             \
        call;              \
    })

/* ---- Opening and closing ---- */

#define NEW_STREAM(entry, ...)                                           \
    __extension__({                                                      \
        FILE *made = NULL;                                               \
        RESULT(EDO__FILES->entry(&made, __VA_ARGS__)) < 0 ? NULL : made; \
    })

/* The random devices get edo's stream even outside a run, since a library may keep it open into
 * one. */
HOOK(STRONG, FILE *, fopen, const char *path, const char *mode) {
    LIBC_CALL(edo__io_is_simulated());
    if (edo__io_is_simulated()) return NEW_STREAM(fopen, path, mode);
    return *mode == 'r' && edo__names_random_device(path)
               ? edo__random_device_stream(open(path, O_RDONLY | O_CLOEXEC))
               : REAL(fopen)(path, mode);
}

HOOK(STRONG, FILE *, tmpfile, void) {
    LIBC_CALL(edo__io_is_simulated());
    return edo__io_is_simulated() ? NEW_STREAM(tmpfile, P_tmpdir) : REAL(tmpfile)();
}

HOOK(STRONG, FILE *, fdopen, int fd, const char *mode) {
    LIBC_CALL(edo__is_simulated(fd));
    if (!edo__is_simulated(fd)) {
        return *mode == 'r' && edo__is_random_device(fd) ? edo__random_device_stream(fd)
                                                         : REAL(fdopen)(fd, mode);
    }
    return NEW_STREAM(fdopen, fd, mode);
}

/* A daemon closes stdin, stdout and stderr, but they outlast its boot. */
static bool is_standard(FILE *stream) {
    return edo__io_is_simulated() && standard(stream);
}

HOOK(STRONG, int, fflush, FILE *stream) {
    LOCK(stream);
    int rc = !stream && edo__io_is_simulated() ? EDO__FILES->flush_streams() : 0;
    return REAL(fflush)(stream) | rc;
}

/* Given NULL, glibc's would miss the node's streams. */
HOOK(WEAK, int, fflush_unlocked, FILE *stream) {
    return stream ? REAL(fflush_unlocked)(own(stream)) : edo__hook_fflush(NULL);
}

HOOK(STRONG, int, fclose, FILE *stream) {
    LOCK(stream);
    if (!is_standard(stream)) return REAL(fclose)(stream);
    int rc = edo__hook_fflush(stream);
    return HOOK_OF(close)(edo__fileno(stream)) | rc;
}

/* glibc's fcloseall also only flushes. */
HOOK(WEAK, int, fcloseall, void) {
    LIBC_CALL(edo__io_is_simulated());
    return edo__io_is_simulated() ? edo__hook_fflush(NULL) : REAL(fcloseall)();
}

HOOK(STRONG, FILE *, freopen, const char *path, const char *mode, FILE *given) {
    FILE *stream = given;
    LIBC_CALL(edo__io_is_simulated() || may_wait(own(stream)));
    stream = own(stream);
    __attribute__((cleanup(unlock))) struct edo__stream *held = lock(stream, true);
    if (!held && !edo__io_is_simulated()) return REAL(freopen)(path, mode, stream);
    if (!held && !is_standard(stream) &&
        !edo__hooks->descriptors->writes_to_log(edo__fileno(stream)))
        edo__hooks->not_simulated("freopen of a stream that this boot did not open");
    if (!held && !path) return given;
    edo__hook_fflush(stream);
    return RESULT(EDO__FILES->freopen(path, mode, stream)) < 0 ? NULL : given;
}

/* ---- Locking ---- */

/* Any other stream is locked like a mutex: a wait for glibc's lock would stop the whole run. */
static int lock_explicitly(const struct edo__sync_call *call, FILE *stream, bool waits) {
    stream = own(stream);
    if (lock(stream, waits)) return 0;
    if (waits || !may_wait(stream))
        return edo__hooks->locks->lock(call, stream, EDO__LOCK_RECURSIVE,
                                       waits ? EDO__NO_DEADLINE : EDO__NO_WAIT);
    edo__hooks->locks->back_off(call);
    return EBUSY;
}

HOOK(WEAK, void, flockfile, FILE *stream) {
    if (!edo__hooks) {
        REAL(flockfile)(stream);
        return;
    }
    SYNC_CALL(flockfile);
    lock_explicitly(call, stream, true);
}

SYNC_HOOK(WEAK, ftrylockfile, (FILE * stream), (stream), lock_explicitly(call, stream, false))

HOOK(WEAK, void, funlockfile, FILE *stream) {
    if (!edo__hooks) {
        REAL(funlockfile)(stream);
        return;
    }
    SYNC_CALL(funlockfile);
    LOCK(stream);
    if (held) { /* once for the caller here, and once for LOCK at the end of the block */
        unlock(&held);
    } else if (edo__hooks->locks->unlock(call, stream, EDO__LOCK_RECURSIVE) != 0) {
        REAL(funlockfile)(stream);
    }
}

#define LOCKED(binding, type, name, parameters, arguments) \
    HOOK(binding, type, name, EDO__UNWRAP parameters) {    \
        LOCK(s);                                           \
        return REAL(name)(EDO__UNWRAP arguments);          \
    }

/* The same for a call that writes `size` bytes at `address`, or fills them. That is an access. */
#define WRITES(binding, type, name, parameters, arguments, address, size) \
    HOOK(binding, type, name, EDO__UNWRAP parameters) {                   \
        LOCK(s);                                                          \
        if (held) edo__hooks->accesses(address, size, false);             \
        return REAL(name)(EDO__UNWRAP arguments);                         \
    }
#define READS(binding, type, name, parameters, arguments, address, size)             \
    HOOK(binding, type, name, EDO__UNWRAP parameters) {                              \
        LOCK(s);                                                                     \
        type result = REAL(name)(EDO__UNWRAP arguments);                             \
        if (held && (intptr_t)result > 0) edo__hooks->accesses(address, size, true); \
        return result;                                                               \
    }

#define PRINTS(binding, name, parameters, arguments, format, rest) \
    HOOK(binding, int, name, EDO__UNWRAP parameters) {             \
        LOCK(s);                                                   \
        if (edo__hooks) edo__hooks->prints(format, rest);          \
        return REAL(name)(EDO__UNWRAP arguments);                  \
    }

/* clang-format off */
WRITES(STRONG, size_t, fwrite, (const void *a, size_t b, size_t c, FILE *s), (a, b, c, s), a, b * c)
WRITES(STRONG, int, fputs, (const char *a, FILE *s), (a, s), a, strlen(a) + 1)
READS(STRONG, size_t, fread, (void *a, size_t b, size_t c, FILE *s), (a, b, c, s), a, result * b)
READS(WEAK, size_t, __fread_chk, (void *a, size_t b, size_t c, size_t d, FILE *s), (a, b, c, d, s),
      a, result * c)
READS(STRONG, char *, fgets, (char *a, int b, FILE *s), (a, b, s), a, strlen(a) + 1)
READS(WEAK, char *, __fgets_chk, (char *a, size_t b, int c, FILE *s), (a, b, c, s),
      a, strlen(a) + 1)
READS(STRONG, ssize_t, getline, (char **a, size_t *b, FILE *s), (a, b, s), *a, (size_t)result + 1)
READS(STRONG, ssize_t, getdelim, (char **a, size_t *b, int c, FILE *s), (a, b, c, s),
      *a, (size_t)result + 1)
LOCKED(WEAK, int, fputc, (int a, FILE *s), (a, s))
PRINTS(STRONG, vfprintf, (FILE *s, const char *a, va_list b), (s, a, b), a, b)
PRINTS(WEAK, __vfprintf_chk, (FILE *s, int a, const char *b, va_list c), (s, a, b, c), b, c)
LOCKED(WEAK, int, fgetc, (FILE *s), (s))
LOCKED(WEAK, int, ungetc, (int a, FILE *s), (a, s))
LOCKED(STRONG, int, __isoc99_vfscanf, (FILE *s, const char *a, va_list b), (s, a, b))
LOCKED(WEAK, int, __isoc23_vfscanf, (FILE *s, const char *a, va_list b), (s, a, b))
LOCKED(STRONG, int, vfscanf, (FILE *s, const char *a, va_list b), (s, a, b))
LOCKED(WEAK, int, putw, (int a, FILE *s), (a, s))
LOCKED(WEAK, int, getw, (FILE *s), (s))
LOCKED(WEAK, int, fseeko, (FILE *s, off_t a, int b), (s, a, b))
LOCKED(WEAK, off_t, ftello, (FILE *s), (s))
LOCKED(WEAK, int, fgetpos, (FILE *s, void *a), (s, a))
LOCKED(WEAK, int, fsetpos, (FILE *s, const void *a), (s, a))
LOCKED(STRONG, int, setvbuf, (FILE *s, char *a, int b, size_t c), (s, a, b, c))
VARIADIC_HOOK(STRONG, fprintf, (FILE *s, const char *format, ...),
              AFTER(STREAM_CALL(s), edo__hook_vfprintf(s, format, rest)))
VARIADIC_HOOK(STRONG, __fprintf_chk, (FILE *s, int level, const char *format, ...),
              AFTER(STREAM_CALL(s), edo__hook___vfprintf_chk(s, level, format, rest)))
VARIADIC_HOOK(STRONG, __isoc99_fscanf, (FILE *s, const char *format, ...),
              AFTER(STREAM_CALL(s), edo__hook___isoc99_vfscanf(s, format, rest)))
VARIADIC_HOOK(WEAK, __isoc23_fscanf, (FILE *s, const char *format, ...),
              AFTER(STREAM_CALL(s), edo__hook___isoc23_vfscanf(s, format, rest)))
VARIADIC_HOOK(STRONG, fscanf, (FILE *s, const char *format, ...),
              AFTER(STREAM_CALL(s), edo__hook_vfscanf(s, format, rest)))
/* clang-format on */

HOOK(WEAK, void, rewind, FILE *stream) {
    LOCK(stream);
    REAL(rewind)(stream);
}

/* ---- What names stdout itself, or may be given a copy of it ---- */

/* clang-format off */
HOOK(STRONG, int, vprintf, const char *format, va_list rest) {
    return AFTER(STREAM_CALL(stdout), edo__hook_vfprintf(stdout, format, rest));
}

HOOK(WEAK, int, __vprintf_chk, int level, const char *format, va_list rest) {
    return AFTER(STREAM_CALL(stdout), edo__hook___vfprintf_chk(stdout, level, format, rest));
}

VARIADIC_HOOK(STRONG, printf, (const char *format, ...),
              AFTER(STREAM_CALL(stdout), edo__hook_vfprintf(stdout, format, rest)))
VARIADIC_HOOK(WEAK, __printf_chk, (int level, const char *format, ...),
              AFTER(STREAM_CALL(stdout), edo__hook___vfprintf_chk(stdout, level, format, rest)))
/* clang-format on */

HOOK(STRONG, int, puts, const char *text) {
    if (!edo__hooks) return REAL(puts)(text);
    FILE *stream = stdout;
    LOCK(stream);
    return edo__hook_fputs(text, stream) < 0 ? EOF : edo__hook_fputc('\n', stream);
}

HOOK(WEAK, int, putchar, int byte) {
    return AFTER(STREAM_CALL(stdout), edo__hook_fputc(byte, stdout));
}

#define UNLOCKED(binding, type, name, parameters, arguments) \
    HOOK(binding, type, name, EDO__UNWRAP parameters) {      \
        s = own(s);                                          \
        return REAL(name)(EDO__UNWRAP arguments);            \
    }

/* clang-format off */
UNLOCKED(WEAK, size_t, fwrite_unlocked, (const void *a, size_t b, size_t c, FILE *s), (a, b, c, s))
UNLOCKED(WEAK, int, fputs_unlocked, (const char *a, FILE *s), (a, s))
UNLOCKED(WEAK, int, fputc_unlocked, (int a, FILE *s), (a, s))
UNLOCKED(STRONG, int, __overflow, (FILE *s, int a), (s, a))
HOOK_ALIAS(WEAK, putc_unlocked, fputc_unlocked);
/* clang-format on */

/* ---- Printing to a descriptor ---- */

__attribute__((format(printf, 2, 0)))
HOOK(WEAK, int, vdprintf, int fd, const char *format, va_list rest) {
    LIBC_CALL(edo__write_may_wait(fd));
    if (!edo__is_simulated(fd)) return REAL(vdprintf)(fd, format, rest);
    char *text = NULL;
    const struct edo__hooks *hooks = edo__hooks;
    if (!edo__write_may_wait(fd)) edo__hooks = NULL; /* no fault may strike a line of the log */
    int size = vasprintf(&text, format, rest);
    edo__hooks = hooks;
    if (size < 0) return size;
    ssize_t written = 0;
    for (ssize_t done = 0; done < size && written >= 0; done += written)
        written = write(fd, text + done, (size_t)(size - done));
    free(text);
    return written < 0 ? -1 : size;
}

__attribute__((format(printf, 3, 0)))
HOOK(WEAK, int, __vdprintf_chk, int fd, int level, const char *format, va_list rest) {
    LIBC_CALL(edo__write_may_wait(fd));
    return edo__is_simulated(fd) ? edo__hook_vdprintf(fd, format, rest)
                                 : REAL(__vdprintf_chk)(fd, level, format, rest);
}

HOOK(WEAK, void, backtrace_symbols_fd, void *const *frames, int count, int fd) {
    LIBC_CALL(edo__write_may_wait(fd));
    if (!edo__is_simulated(fd)) {
        REAL(backtrace_symbols_fd)(frames, count, fd);
        return;
    }
    char **lines = backtrace_symbols(frames, count);
    for (int i = 0; lines && i < count; i++) dprintf(fd, "%s\n", lines[i]);
    free((void *)lines);
}

HOOK_ALIAS(WEAK, __backtrace_symbols_fd, backtrace_symbols_fd);

/* clang-format off */
__attribute__((format(printf, 2, 3)))
VARIADIC_HOOK(WEAK, dprintf, (int fd, const char *format, ...),
              AFTER(LIBC_CALL(edo__write_may_wait(fd)), edo__hook_vdprintf(fd, format, rest)))
__attribute__((format(printf, 3, 4)))
VARIADIC_HOOK(WEAK, __dprintf_chk, (int fd, int level, const char *format, ...),
              AFTER(LIBC_CALL(edo__write_may_wait(fd)), edo__hook___vdprintf_chk(fd, level, format, rest)))

HOOK_ALIAS(STRONG, fopen64, fopen);
HOOK_ALIAS(WEAK, _IO_fopen, fopen);
HOOK_ALIAS(WEAK, _IO_putc, fputc);
HOOK_ALIAS(WEAK, _IO_getc, fgetc);
HOOK_ALIAS(STRONG, freopen64, freopen);
HOOK_ALIAS(STRONG, tmpfile64, tmpfile);
HOOK_ALIAS(WEAK, putc, fputc);
HOOK_ALIAS(WEAK, getc, fgetc);
HOOK_ALIAS(STRONG, __getdelim, getdelim);
HOOK_ALIAS(WEAK, fseek, fseeko);
HOOK_ALIAS(WEAK, fseeko64, fseeko);
HOOK_ALIAS(WEAK, ftell, ftello);
HOOK_ALIAS(WEAK, ftello64, ftello);
HOOK_ALIAS(WEAK, fgetpos64, fgetpos);
HOOK_ALIAS(WEAK, fsetpos64, fsetpos);
HOOK_ALIAS(WEAK, _IO_fclose, fclose);
HOOK_ALIAS(WEAK, _IO_fdopen, fdopen);
HOOK_ALIAS(WEAK, _IO_fflush, fflush);
HOOK_ALIAS(WEAK, _IO_fgetpos, fgetpos);
HOOK_ALIAS(WEAK, _IO_fgetpos64, fgetpos);
HOOK_ALIAS(WEAK, _IO_fgets, fgets);
HOOK_ALIAS(WEAK, _IO_flockfile, flockfile);
HOOK_ALIAS(WEAK, _IO_fprintf, fprintf);
HOOK_ALIAS(WEAK, _IO_fputs, fputs);
HOOK_ALIAS(WEAK, _IO_fread, fread);
HOOK_ALIAS(WEAK, _IO_fsetpos, fsetpos);
HOOK_ALIAS(WEAK, _IO_fsetpos64, fsetpos);
HOOK_ALIAS(WEAK, _IO_ftell, ftello);
HOOK_ALIAS(WEAK, _IO_ftrylockfile, ftrylockfile);
HOOK_ALIAS(WEAK, _IO_funlockfile, funlockfile);
HOOK_ALIAS(WEAK, _IO_fwrite, fwrite);
HOOK_ALIAS(WEAK, _IO_setvbuf, setvbuf);
HOOK_ALIAS(WEAK, _IO_ungetc, ungetc);
HOOK_ALIAS(WEAK, _IO_vfprintf, vfprintf);
HOOK_ALIAS(WEAK, __vfscanf, vfscanf);

HOOK_FILE(streams, fopen);
