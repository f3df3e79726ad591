/* Runs the counter service for real clients. */
#include "counter.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static const char usage[] =
    "usage: counter [--listen HOST:PORT] [--racy] DIRECTORY\n"
    "Answers each line with the next count, which it keeps in DIRECTORY/" COUNTER_FILE ".\n"
    "  --listen  default 127.0.0.1:7070; port 0 picks a free one\n"
    "  --racy    leave out the mutex, so that counts repeat\n";

struct settings {
    const char *address, *directory;
    bool racy;
};

static int fail(const char *action, const char *subject, const char *reason) {
    fprintf(stderr, "counter: cannot %s %s: %s\n", action, subject, reason);
    return 1;
}

static const char *explain_listen(int rc) {
    if (rc == -EINVAL) return "expected HOST:PORT";
    return rc == -ENXIO ? "no such host" : strerror(-rc);
}

static int run(void *arg) {
    const struct settings *settings = arg;
    EDO_AUTO(edo_listener) listener = NULL;
    int rc = edo_tcp_listen(&listener, settings->address, NULL);
    if (rc < 0) return fail("listen on", settings->address, explain_listen(rc));
    rc = counter_open(settings->racy);
    if (rc < 0)
        return fail("use " COUNTER_FILE " in", settings->directory,
                    rc == -EBADMSG ? "it is damaged; restore it, or remove it to start from 0"
                                   : strerror(-rc));
    printf("listening on port %d\n", edo_listener_port(listener));
    fflush(stdout);
    return counter_serve(listener);
}

/* Two servers on one file would hand out the same counts. The lock lasts as long as the process. */
static int claim(const char *directory) {
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && fchdir(fd) == 0) return 0;
    return fail("use", directory,
                errno == EWOULDBLOCK ? "another counter is running there" : strerror(errno));
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"listen", required_argument, NULL, 'l'},
        {"racy", no_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct settings settings = {.address = "127.0.0.1:7070"};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'l': settings.address = optarg; break;
        case 'r': settings.racy = true; break;
        case 'h': fputs(usage, stdout); return 0;
        default: fputs(usage, stderr); return 2;
        }
    }
    if (optind != argc - 1) {
        fprintf(stderr, "counter: expected one directory\n%s", usage);
        return 2;
    }
    settings.directory = argv[optind];
    if (claim(settings.directory) != 0) return 1;
    int rc = edo_run(run, &settings, NULL);
    return rc < 0 ? fail("run", "the service", strerror(-rc)) : rc;
}
