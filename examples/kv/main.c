/* edo-kv's command line. */
#include "server.h"

#include <getopt.h>
#include <stdarg.h>
#include <sys/resource.h>

static const char usage[] =
    "usage: edo-kv --dir DIR [--listen HOST:PORT] [--peers LIST | --join] [OPTIONS]\n"
    "A replicated key-value store for Redis clients. Alone, it is a cluster of one.\n"
    "  --dir DIR              where it keeps its log; made if it is missing\n"
    "  --listen HOST:PORT     default 127.0.0.1:6379; a port alone means loopback, and 0 a free "
    "one\n"
    "  --name HOST:PORT       at which other nodes reach this one; default: as --listen\n"
    "  --peers LIST           at the first start, the founders' names with commas between\n"
    "  --join                 at the first start, wait for MEMBER ADD on an existing cluster\n"
    "  --heartbeat MS         default 100; an election follows 4 to 8 silent ones\n"
    "  --workers N            threads that serve connections; default 1\n"
    "  --compact-after BYTES  of log, on top of twice the last snapshot; default 16777216\n";

struct settings {
    char address[NAME_SIZE];
    bool join;
    edo_options runtime;
    struct replica_options options;
};

__attribute__((format(printf, 2, 3))) static int fail(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("edo-kv: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return status;
}

/* ---- Running ---- */

static int explain(const struct replica *replica, int rc) {
    const char *directory = replica->options.directory;
    switch (rc) {
    case -ECANCELED: return 0;
    case -EAGAIN: return fail(1, "another edo-kv is using %s", directory);
    case -EPROTONOSUPPORT: return fail(1, "%s was written by a later edo-kv", directory);
    case -EADDRNOTAVAIL:
        return fail(1, "%s belongs to the member %s: give that as --listen or --name", directory,
                    replica->raft.log.self.address);
    case -EBADMSG:
        return fail(1,
                    "%s/" DISK_FILE
                    " is damaged, and is left as it is. In a cluster, MEMBER REMOVE "
                    "this node, start it with --join in an empty directory, and MEMBER ADD it",
                    directory);
    default: return fail(1, "cannot keep a log in %s: %s", directory, strerror(-rc));
    }
}

/* Clients must not take the descriptors that the log, the links and edo's workers need. */
static size_t max_connections(unsigned workers) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t kept = 32 + MAX_LINKS + 4 * workers;
    return limit.rlim_cur - MIN(kept, limit.rlim_cur * 3 / 4);
}

static int serve(void *arg) {
    struct settings *settings = arg;
    struct replica_options *options = &settings->options;
    EDO_AUTO(edo_listener) listener = NULL;
    int rc = server_listen(&listener, settings->address);
    const char *reason = rc == -EINVAL ? "expected HOST:PORT" : strerror(-rc);
    if (rc == -ECANCELED) return 0;
    if (rc < 0)
        return fail(rc == -EINVAL ? 2 : 1, "cannot listen on %s: %s", settings->address,
                    rc == -ENXIO ? "no such host" : reason);

    char address[NAME_SIZE + 8];
    snprintf(address, sizeof address, "%.*s:%d",
             (int)(strrchr(settings->address, ':') - settings->address), settings->address,
             edo_listener_port(listener));
    if (!options->name.address[0] && !name_parse(&options->name, text_view(address)))
        return fail(2, "%s is no name for a node: give --name", address);
    if (options->founders.count > 0 && !members_have(&options->founders, &options->name))
        return fail(2, "--peers must have this node's own name, %s", options->name.address);
    if (!settings->join) members_add(&options->founders, &options->name);

    struct replica replica;
    rc = replica_open(&replica, options);
    if (rc == 0) {
        printf("listening on %s\n", address);
        fflush(stdout);
        rc = server_run(&replica, listener, max_connections(settings->runtime.workers));
    }
    rc = explain(&replica, rc);
    replica_close(&replica);
    return rc;
}

static int serve_until_signal(void *settings) {
    return run_until_signal(serve, settings);
}

/* ---- Flags ---- */

static bool parse_between(const char *text, int64_t low, int64_t high, int64_t *out) {
    return parse_integer(text_view(text), out) && *out >= low && *out <= high;
}

/* Returns what was expected, or NULL if the value is good. */
static const char *set_flag(struct settings *settings, int flag, const char *value) {
    struct replica_options *options = &settings->options;
    int64_t number = 0;
    switch (flag) {
    case 'd': options->directory = value; return *value ? NULL : "a directory";
    case 'j': settings->join = true; return NULL;
    case 'l':
        number = snprintf(settings->address, NAME_SIZE, "%s%s",
                          parse_between(value, 0, UINT16_MAX, &number) ? "127.0.0.1:" : "", value);
        return number < NAME_SIZE ? NULL : "HOST:PORT, in 127 bytes";
    case 'n':
        return name_parse(&options->name, text_view(value)) ? NULL : "HOST:PORT, in 127 bytes";
    case 'p':
        return *value && members_parse(&options->founders, text_view(value))
                   ? NULL
                   : "1 to 9 of HOST:PORT, with commas between";
    case 'b':
        if (!parse_between(value, 1, 60000, &number)) return "1 to 60000 milliseconds";
        options->heartbeat = EDO_MS(number);
        return NULL;
    case 'w':
        if (!parse_between(value, 1, EDO_MAX_WORKERS, &number)) return "1 to 1024";
        settings->runtime.workers = (unsigned)number;
        return NULL;
    default:
        if (!parse_between(value, 8192, 1 << 30, &number)) return "8192 to 1073741824 bytes";
        options->compact_after = (size_t)number;
        return NULL;
    }
}

int main(int argc, char **argv) {
    static const struct option flags[] = {
        {"dir", required_argument, NULL, 'd'},
        {"listen", required_argument, NULL, 'l'},
        {"name", required_argument, NULL, 'n'},
        {"peers", required_argument, NULL, 'p'},
        {"join", no_argument, NULL, 'j'},
        {"heartbeat", required_argument, NULL, 'b'},
        {"compact-after", required_argument, NULL, 'c'},
        {"workers", required_argument, NULL, 'w'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct settings settings = {
        .address = "127.0.0.1:6379",
        .runtime = {.workers =
                        1}, /* small requests cost more to hand between threads than to serve */
        .options = {.heartbeat = EDO_MS(100), .batch_size = 1 << 20, .compact_after = 16 << 20},
    };
    for (int flag, index = 0; (flag = getopt_long(argc, argv, "h", flags, &index)) != -1;) {
        if (flag == 'h' || flag == '?') {
            fputs(usage, flag == 'h' ? stdout : stderr);
            return flag == 'h' ? 0 : 2;
        }
        const char *expected = set_flag(&settings, flag, optarg);
        if (expected)
            return fail(2, "--%s takes %s, not \"%s\"", flags[index].name, expected, optarg);
    }
    if (optind < argc) return fail(2, "\"%s\" is no flag; see --help", argv[optind]);
    if (!settings.options.directory) return fail(2, "--dir is needed; see --help");
    if (settings.join && settings.options.founders.count > 0)
        return fail(2, "give --peers or --join, not both");
    /* So that a limit on the log's size is explained, as a full disk is. */
    signal(SIGXFSZ, SIG_IGN);
    int rc = edo_run(serve_until_signal, &settings, &settings.runtime);
    return rc < 0 ? fail(1, "cannot start: %s", strerror(-rc)) : rc;
}
