/* Gives a node its command, and starts that at each boot as the kernel and ld.so would. */
#include "runtime/sim/command/command.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/command/check.h"
#include "runtime/sim/command/fence.h"
#include "runtime/sim/command/image.h"
#include "runtime/sim/command/search.h"
#include "runtime/sim/command/stand_ins.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/preempt.h"
#include "runtime/sim/posix/exit.h"
#include "runtime/sim/posix/process.h"
#include "runtime/sim/posix/subsystem.h"
#include "runtime/sim/posix/threads.h"
#include "runtime/util/parse.h"
#include "runtime/util/sanitizers.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a boot is to run. */
struct command {
    struct edo__image *image;
    char *texts; /* the arguments and then the environment, one after another */
    size_t size, arguments, variables;
};

struct loaded {
    struct loaded *next;
    struct edo__image image;
};

struct commands {
    struct command next;
    struct edo__boot boot;
    struct loaded *loaded; /* they stay for the run, so that no address of code is used twice */
};

static bool has_commands;

static struct commands *commands_of(const edo_node *node) {
    return edo__node_state(node, &edo__command_subsystem);
}

struct edo__boot *edo__running_command(void) {
    struct edo__boot *boot = &commands_of(edo__world.node)->boot;
    assert(boot->image);
    return boot;
}

/* ---- Loading ---- */

/* The cause has room for less than some reasons need. */
static _Noreturn void refuse(const edo_node *node, const char *reason) {
    if (strlen(node->name) + strlen(reason) + 32 > sizeof edo__world.verdict->failure.cause)
        edo__failure_detail("%s", reason);
    EDO__FAIL(EDO_SIM_ESCAPE, "node %s cannot run its command: %s", node->name, reason);
}

static const char *value_in(const char *const *environment, const char *name_and_sign) {
    for (; environment && *environment; environment++) {
        if (edo__begins_with(*environment, name_and_sign))
            return *environment + strlen(name_and_sign);
    }
    return NULL;
}

static struct edo__image *image_for(edo_node *node, const char *name, const char *library_path) {
    char found[PATH_MAX], path[PATH_MAX], reason[1024];
    const char *folders = edo__process_variable("PATH");
    bool is_found = edo__find_program(name, folders ? folders : "/bin:/usr/bin", found);
    if (strchr(name, ' ') && (!is_found || access(found, F_OK) < 0)) {
        (void)snprintf(reason, sizeof reason,
                       "no program is called \"%s\": give each argument as a string of its own",
                       name);
        refuse(node, reason);
    }
    if (!is_found) {
        (void)snprintf(reason, sizeof reason, "%s is in none of the folders of PATH", name);
        refuse(node, reason);
    }
    if (!realpath(found, path)) stpcpy(path, found);
    for (struct loaded *known = commands_of(node)->loaded; known; known = known->next) {
        if (strcmp(known->image.binary->path, path) == 0 &&
            strcmp(known->image.library_path, library_path) == 0)
            return &known->image;
    }
    if (__tsan_get_current_fiber) /* as for threads */
        refuse(node, "ThreadSanitizer cannot follow it, so use that on the real backend");
    if (edo__command_check(path, reason, sizeof reason) < 0) refuse(node, reason);
    struct loaded *loaded = edo__sim_new(sizeof *loaded);
    loaded->next = commands_of(node)->loaded;
    loaded->image.library_path = edo__sim_copy_text(library_path);
    commands_of(node)->loaded = loaded;
    if (!has_commands) edo__keep_tables_in_files();
    has_commands = true;
    if (!edo__image_load(&loaded->image, path)) refuse(node, loaded->image.error);
    return &loaded->image;
}

static size_t count_texts(const char *const *texts, size_t *size) {
    size_t count = 0;
    for (; texts && texts[count]; count++) *size += strlen(texts[count]) + 1;
    return count;
}

static int run_command(void *arg);

static void set_command(edo_node *node, const char *const *argv, const char *const *environment) {
    struct command command = {0};
    command.arguments = count_texts(argv, &command.size);
    command.variables = count_texts(environment, &command.size);
    assert(command.arguments > 0);
    char *end = command.texts = edo__sim_alloc(command.size);
    for (size_t i = 0; i < command.arguments; i++) end = stpcpy(end, argv[i]) + 1;
    for (size_t i = 0; i < command.variables; i++) end = stpcpy(end, environment[i]) + 1;

    const char *library_path = value_in(environment, "LD_LIBRARY_PATH=");
    int saved_errno = errno;
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    command.image = image_for(node, argv[0], library_path ? library_path : "");
    edo__hooks = hooks;
    errno = saved_errno;

    edo__sim_free(commands_of(node)->next.texts);
    commands_of(node)->next = command;
    node->options.main = run_command;
}

int edo_sim_node_set_command(edo_node *node, const char *const *command,
                             const char *const *environment) {
    if (!node || !command || !command[0] || !*command[0]) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    if (node->index == 0 || node->is_workload) return -EINVAL;
    set_command(node, command, environment);
    return 0;
}

/* ---- A boot ---- */

/* As on a new process's stack: argv, the environment, an empty auxiliary vector, and their texts.
 * It lasts for the run, since libc may keep a pointer, as openlog does. */
static char **lay_out(const struct command *command) {
    size_t words = command->arguments + command->variables + 4;
    char **argv = (char **)edo__sim_new(words * sizeof *argv + command->size);
    char *text = memcpy((void *)(argv + words), command->texts, command->size);
    for (size_t i = 0; i < command->arguments + command->variables; i++) {
        argv[i + (i >= command->arguments)] = text;
        text += strlen(text) + 1;
    }
    return argv;
}

static struct {
    jmp_buf back;
    int (*main)(int argc, char **argv, char **environment);
} start;

void edo__command_takes_main(int (*main)(int argc, char **argv, char **environment)) {
    start.main = main;
    _longjmp(start.back, 1);
}

/* Only _start knows where main is, and all that it does is to pass that to __libc_start_main. */
__attribute__((noinline)) static void find_main(const struct edo__object *binary) {
    if (_setjmp(start.back) == 0) ((void (*)(void))(void *)(binary->base + binary->entry))();
}

void edo__command_construct(struct edo__object *object) {
    struct edo__boot *boot = edo__running_command();
    edo__object_construct(object, boot->argv);
    const struct edo__symbol_name name = edo__symbol_name("RAND_set_rand_method", NULL);
    void *set_method = NULL;
    if (boot->has_openssl || !edo__image_find(boot->image, &object->group, &name, &set_method))
        return;
    boot->has_openssl = true;
    if (edo__is_program_code(set_method)) edo__hooks_take_other_openssl(set_method);
}

static void flush_own_streams(void *arg) {
    edo__own_streams_flush();
}

static int run_command(void *arg) {
    struct edo__boot *boot = edo__running_command();
    struct edo__image *image = boot->image;
    char **argv = boot->argv;
    int argc = 0;
    while (argv[argc]) argc++;
    assert(argc > 0);
    EDO_SHIELD();
    EDO__RACE_CHECK(exempt); /* its atomics are not instrumented */
    /* It has inherited no descriptor of the host's, and may take a high number for a shortage. */
    edo__process_of(edo__world.node)->has_low_numbers = true;
    image->invocation_name = argv[0];
    image->short_name = basename(argv[0]);
    edo__environment_replace(argv + argc + 1);
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    edo__image_reset(image);
    find_main(image->binary);
    edo__hooks = hooks;
    int (*main)(int, char **, char **) = start.main;
    edo__at_exit((struct edo__exit_handler){.fn = flush_own_streams});
    edo__command_construct(image->binary);
    errno = 0;
    edo__preemption_starts((const void *)main);
    edo__exit(main(argc, argv, environ), EDO__EXIT_ORDERLY);
    __builtin_unreachable();
}

/* ---- The subsystem ---- */

static void node_made(edo_node *node) {
    if (node->index == 0) has_commands = false;
    if (node->options.command)
        set_command(node, EDO_STEAL(node->options.command), EDO_STEAL(node->options.environment));
}

static void node_boots(edo_node *node) {
    struct commands *commands = commands_of(node);
    struct edo__image *image = commands->next.image;
    assert(!commands->boot.image); /* the last boot has ended */
    if (!image) return;
    commands->boot = (struct edo__boot){.image = image, .argv = lay_out(&commands->next)};
    edo__recursive_lock_init(&commands->boot.streams_lock);
    edo__recursive_lock_init(&commands->boot.loader_lock);
    edo__node_posix(node)->executable = image->binary->path;
    edo__threads_begin_main(node, &image->tls);
}

static void node_down(edo_node *node) {
    const struct edo__image *image = EDO_STEAL(commands_of(node)->boot.image);
    if (!image) return;
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    for (size_t i = 0; i < image->objects.count; i++) {
        const struct edo__object *object = image->objects.all[i];
        if (object->is_linked && !object->is_shared) edo__object_unprotect(object);
    }
    edo__hooks = hooks;
    edo__account_free_commands(node);
}

static void made_executable(const void *address, size_t size, const void *caller) {
    if (!edo__is_in_own_library(caller)) return;
    int saved_errno = errno;
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    edo__fence_code(address, size + -size % (size_t)getpagesize());
    edo__hooks = hooks;
    errno = saved_errno;
}

static void run_ends(void) {
    if (!has_commands) return;
    edo__fence_end();
    edo_node *node = NULL;
    for (size_t i = 0; (node = edo_sim_node_at(i)); i++) {
        assert(!node->main_thread); /* every node is down */
        for (struct loaded *loaded = commands_of(node)->loaded; loaded; loaded = loaded->next)
            edo__image_unload(&loaded->image);
    }
    edo__forget_own_libraries();
}

struct edo__subsystem edo__command_subsystem = {
    .state_size = sizeof(struct commands),
    .run_ends = run_ends,
    .node_made = node_made,
    .node_boots = node_boots,
    .made_executable = made_executable,
    .node_down = node_down,
};
