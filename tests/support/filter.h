/* Seccomp filters like those of a container. They bind the caller and all that it starts. */
#ifndef EDO_TESTS_FILTER_H
#define EDO_TESTS_FILTER_H

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define FILTER_LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))

static inline bool install_filter(struct sock_filter *rules, unsigned short count) {
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, rules}) == 0;
}

/* Answers the system calls with numbers from first to last with a SECCOMP_RET_ action. */
static inline bool filter_calls(unsigned first, unsigned last, unsigned action) {
    struct sock_filter rules[] = {
        FILTER_LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, last, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return install_filter(rules, sizeof rules / sizeof *rules);
}

static inline bool filter_io_uring(unsigned action) {
    return filter_calls(SYS_io_uring_setup, SYS_io_uring_register, action);
}

/* Fails a system call whose argument with this index is at least so much. */
static inline bool filter_argument(unsigned call, unsigned index, unsigned least, unsigned error) {
    struct sock_filter rules[] = {
        FILTER_LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 (unsigned)offsetof(struct seccomp_data, args) + 8 * index),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, least, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return install_filter(rules, sizeof rules / sizeof *rules);
}

/* As a kernel before 6.13 answers MADV_GUARD_INSTALL. */
static inline bool filter_guard_advice(void) {
    return filter_argument(SYS_madvise, 2, 102, EINVAL);
}

#endif
