/* Growth in what other people's programs use: commands, output, mapped files, AIO and timers. */
#include "growth.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096 };

static const char *const does_nothing[] = {"true", NULL};

static int boot_often(const edo_node_options *options, size_t boots) {
    edo_node *node = NULL;
    int rc = edo_sim_node_start(&node, options);
    for (size_t i = 1; rc == 0 && (rc = edo_sim_node_wait(node, NULL)) == 0 && i < boots; i++)
        edo_sim_restart(node);
    return rc;
}

static int command_boots(void *size) {
    return boot_often(&(edo_node_options){.name = "server", .command = does_nothing},
                      *(size_t *)size);
}

static int command_nodes(void *size) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "n%zu", i);
        rc = edo_sim_node_start(NULL, &(edo_node_options){.name = name, .command = does_nothing});
    }
    return rc ? rc : edo_sleep(EDO_SEC(1));
}

static int leave_a_stream(void *arg) {
    return !fopen("log", "a") || fflush(NULL); /* NOLINT(clang-analyzer-*) */
}

static int streams_left_open(void *size) {
    return boot_often(&(edo_node_options){.name = "server", .main = leave_a_stream},
                      *(size_t *)size);
}

static int print_lines(void *size) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++) rc = printf("line %zu\n", i) < 0;
    return rc;
}

static int output_lines(void *size) {
    return boot_often(&(edo_node_options){.name = "server", .main = print_lines, .arg = size}, 1);
}

/* Each page of a mapping is stored to and synced in turn. */
static int mapped_pages(void *size) {
    size_t bytes = *(size_t *)size * PAGE;
    int file = open("data", O_RDWR | O_CREAT, 0666);
    int rc = ftruncate(file, (off_t)bytes);
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (start == MAP_FAILED) return 1;
    for (char *page = start; rc == 0 && page < start + bytes; page += PAGE) {
        *page = 1;
        rc = msync(page, PAGE, MS_SYNC);
    }
    return rc;
}

static int aio_in_flight(void *size) {
    size_t count = *(size_t *)size;
    aio_context_t context = 0;
    struct iocb sync = {.aio_lio_opcode = IOCB_CMD_FDSYNC,
                        .aio_fildes = (unsigned)open("data", O_RDWR | O_CREAT, 0666)};
    int rc = syscall(SYS_io_setup, count, &context) != 0;
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = syscall(SYS_io_submit, context, 1L, &(struct iocb *){&sync}) != 1;
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = syscall(SYS_io_getevents, context, 1L, 1L, &(struct io_event){0}, NULL) != 1;
    return rc;
}

static int timerfds(void *size) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++) {
        struct itimerspec soon = {.it_value.tv_nsec = 1 + (long)i};
        rc = timerfd_settime(timerfd_create(CLOCK_MONOTONIC, 0), 0, &soon, NULL);
    }
    return rc ? rc : edo_sleep(EDO_SEC(1));
}

const struct growth_case program_cases[] = {
    {.name = "command-boots", .test = command_boots, .size = 500},
    {.name = "command-nodes", .test = command_nodes, .size = 20},
    {.name = "streams-left-open", .test = streams_left_open, .size = 2000},
    {.name = "output-lines", .test = output_lines, .size = 100000, .level_memory = true},
    {.name = "mapped-pages", .test = mapped_pages, .size = 1000},
    {.name = "aio-in-flight", .test = aio_in_flight, .size = 3000},
    {.name = "timerfds", .test = timerfds, .size = 5000},
    {0},
};
