/* Files on FUSE. The server is a child process, which notes the thread that each request is from.
 */
#include "tests/fs/support.h"

#include <linux/fuse.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

enum { FILE_NODE = 2, FOR_LONG = 1000 };

static struct shared {
    atomic_int worker;           /* a thread's id */
    atomic_uint asked_by_worker; /* the last such request's opcode */
    atomic_uint size;            /* of the one file, which is full of 'x' */
} * shared;

static struct fuse_attr attributes_of(uint64_t node) {
    return (struct fuse_attr){.ino = node,
                              .size = shared->size,
                              .nlink = 1,
                              .mode = node == FILE_NODE ? S_IFREG | 0666 : S_IFDIR | 0777};
}

static void reply(int device, const struct fuse_in_header *to, int error, const void *body,
                  size_t size) {
    struct fuse_out_header head = {(uint32_t)(sizeof head + size), error, to->unique};
    (void)!writev(device, (struct iovec[]){{&head, sizeof head}, {(void *)body, size}}, 2);
}

#define REPLY(type, ...) reply(device, head, 0, &(struct type){__VA_ARGS__}, sizeof(struct type))

/* The kernel may cache names, but no attributes. */
static void answer(int device, const struct fuse_in_header *head) {
    const struct fuse_write_in *writing = (const void *)(head + 1);
    switch (head->opcode) {
    case FUSE_INIT: REPLY(fuse_init_out, FUSE_KERNEL_VERSION, 31, .max_write = PAGE); break;
    case FUSE_LOOKUP:
        REPLY(fuse_entry_out, FILE_NODE, .entry_valid = FOR_LONG, .attr = attributes_of(FILE_NODE));
        break;
    case FUSE_GETATTR: REPLY(fuse_attr_out, .attr = attributes_of(head->nodeid)); break;
    case FUSE_STATFS: REPLY(fuse_statfs_out, .st.bsize = PAGE); break;
    case FUSE_OPEN: REPLY(fuse_open_out, .fh = 1); break;
    case FUSE_READ: reply(device, head, 0, "xxxxxxxxx", shared->size); break;
    case FUSE_WRITE: REPLY(fuse_write_out, .size = writing->size); break;
    case FUSE_FLUSH:
    case FUSE_FSYNC:
    case FUSE_RELEASE: reply(device, head, 0, NULL, 0); break;
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET: break;
    default: reply(device, head, -ENOSYS, NULL, 0);
    }
}

static void serve(int device) {
    static _Alignas(struct fuse_in_header) char request[128 << 10];
    const struct fuse_in_header *head = (const void *)request;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (read(device, request, sizeof request) > 0) {
        if (shared->worker && head->pid == (uint32_t)shared->worker)
            shared->asked_by_worker = head->opcode;
        answer(device, head);
    }
    _exit(0);
}

/* At "remote", in a mount namespace that ends with the test. */
static void mount_remote(void) {
    int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device < 0 || unshare(CLONE_NEWNS) < 0 || mount("", "/", "", MS_REC | MS_PRIVATE, NULL) < 0)
        skip_test("this process may not mount FUSE");
    char options[100];
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=%u,group_id=%u", device,
             getuid(), getgid());
    CHECK_OK(mkdir("remote", 0700));
    if (mount("test", "remote", "fuse", 0, options) < 0)
        skip_test("this process may not mount FUSE");
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED);
    if (fork() == 0) serve(device);
    close(device);
}

static int use_remote_file(void *path) {
    shared->worker = gettid();
    CHECK(S_ISDIR(stat_of("/").mode) && S_ISDIR(stat_of(".").mode));
    for (unsigned size = 3; size < 6; size++) {
        shared->size = size;
        CHECK_EQ(stat_of(path).size, size);
        CHECK(holds(path, &"xxxxx"[5 - size]));
        EDO_AUTO(edo_file) file = opened(path, O_RDWR);
        uint64_t measured = 0;
        shared->size = size + 3;
        CHECK(edo_file_size(file, &measured) == 0 && measured == size + 3);
        edo_stat status;
        shared->size = size + 4;
        CHECK(edo_file_stat(file, &status) == 0 && status.size == size + 4);
        CHECK_OK(edo_file_write_all_at(file, "x", 1, 0));
        CHECK_OK(edo_file_sync(file));
        CHECK_OK(edo_file_close(file));
        CHECK_EQ(shared->asked_by_worker, 0);
    }
    shared->worker = 0;
    return 0;
}

PLAIN_TEST(a_worker_never_asks_a_server_and_attributes_are_fresh) {
    mount_remote();
    CHECK_OK(edo_run(use_remote_file, (char[]){"remote/file"}, &(edo_options){.workers = 1}));
    CHECK_OK(chdir("remote"));
    CHECK_OK(edo_run(use_remote_file, (char[]){"file"}, &(edo_options){.workers = 1}));
    CHECK_OK(chdir(".."));
}
