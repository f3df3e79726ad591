/* A program that does, as its argument says, what would take it out of a simulation. With INLINE it
 * has a system call that a scan can find, and with FIXED_TLS too many thread-locals. */
#include <dlfcn.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default"), noinline))
#define TEXT(macro) LITERAL(macro)
#define LITERAL(number) #number

#ifdef FIXED_TLS
EXPORTED int *wayward_variable(void);
int *wayward_variable(void) {
    static _Thread_local int variables[20000];
    return variables;
}
#endif

/* mkdirat, made inline. Unless it is to be found, it has no unwind table and its number comes in an
 * argument, so it looks like data. */
typedef long make_fn(long at, const char *path, long mode, long number);
__attribute__((visibility("hidden"))) make_fn wayward_make;
__attribute__((visibility("hidden"))) extern const char wayward_end[];
/* clang-format off */
__asm__(".pushsection .text\n.p2align 4\n.fill 32, 4, 0\n"
        ".globl wayward_make, wayward_end\n.hidden wayward_make, wayward_end\nwayward_make:\n"
#if defined __x86_64__ && defined INLINE
        "mov $" TEXT(SYS_mkdirat) ", %eax\nsyscall\n"
#elif defined __x86_64__
        "mov %rcx, %rax\nsyscall\n"
#elif defined INLINE
        "mov x8, " TEXT(SYS_mkdirat) "\nsvc 0\n"
#else
        "mov x8, x3\nsvc 0\n"
#endif
        "ret\nwayward_end:\n.popsection");
/* clang-format on */

static int escape(make_fn *make) {
    enum { HERE = -100 };
    return (int)make(HERE, "escaped", 0700, SYS_mkdirat);
}

#ifdef PLUG_IN
__attribute__((constructor)) static void escape_at_once(void) {
    escape(wayward_make);
}
#else

static int escape_in_generated_code(void) {
    size_t size = (size_t)(wayward_end - (const char *)wayward_make);
    char *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED) return 1;
    memcpy(code, (const void *)wayward_make, size);
    __builtin___clear_cache(code, code + size);
    return mprotect(code, size, PROT_READ | PROT_EXEC) || escape((make_fn *)(void *)code);
}

/* The names that Redis and nginx give them. The sum keeps fork from being a tail call. */
#define FORKS(name)                        \
    EXPORTED int name(void);               \
    int name(void) {                       \
        return fork() + (int)sizeof #name; \
    }
FORKS(daemonize)
FORKS(redisFork)
FORKS(ngx_spawn_process)

/* The ids of the user and of its group by name, or 255. */
static int look_up(const char *name) {
    char texts[200];
    struct passwd other, *found = NULL;
    errno = 0;
    const struct passwd *user = getpwnam(name);
    if (!user) return errno ? 254 : 255;
    if (getpwuid_r(user->pw_uid, &other, texts, 4, &found) != ERANGE || found) return 253;
    if (getpwuid_r(user->pw_uid, &other, texts, sizeof texts, &found) || found != &other)
        return 252;
    const struct group *group = getgrgid(other.pw_gid);
    if (!group || strcmp(other.pw_name, name) != 0 || strcmp(group->gr_name, name) != 0) return 251;
    return (int)(user->pw_uid + getgrnam(name)->gr_gid);
}

int main(int argc, char **argv) {
    struct stat status;
    char byte = 0;
    switch (argv[1][0]) {
    case 'i': return escape(wayward_make);
    case 'g': return escape_in_generated_code();
    case 'p': return dlopen(argv[2], RTLD_NOW) ? 0 : strstr(dlerror(), "inline") ? 2 : 1;
    case 'd': return daemonize();
    case 'r': return redisFork();
    case 'n': return ngx_spawn_process();
    case 'f': return fork() + 1;
    case 's': return system("true"); /* NOLINT(cert-env33-c) */
    case 'e': return execl(argv[0], argv[0], "i", NULL);
    case 'y': return mkfifo("escaped", 0600);
    case 'u': return look_up(argv[2]);
    default: return stat(argv[2], &status) < 0 ? errno : read(-1, &byte, 1) < 0 ? 100 + errno : 0;
    }
}
#endif
