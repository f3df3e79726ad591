/* Unmodified shared libraries inside a run. */
#include "tests/libc-hooks/cxx_library.h"
#include "tests/libc-hooks/namesakes.h"
#include "tests/libc-hooks/on_node.h"
#include "tests/libc-hooks/repeat.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uuid.h>

TEST(a_librarys_own_error_and_login_stay_its_own, .seeds = 1) {
    CHECK_EQ(call_namesakes(), 1321);
}

TEST(hardware_concurrency_counts_the_nodes_workers, .seeds = 1, .workers = 7) {
    CHECK_EQ(hardware_concurrency(), 7);
}

TEST(chrono_reads_and_passes_virtual_time, .seeds = 1) {
    chrono_sleep(EDO_SEC(3600));
    CHECK_EQ(chrono_steady(), EDO_SIM_BOOT + EDO_SEC(3600));
    CHECK_EQ(chrono_system(), EDO_SIM_EPOCH + EDO_SEC(3600));
}

static int print_from_ifstream(void *arg) {
    return print_hex(&(uint64_t){ifstream_word("/dev/urandom")}, sizeof(uint64_t));
}

PLAIN_TEST(an_ifstream_on_the_random_device_repeats) {
    check_repeats(print_from_ifstream);
}

static int print_from_random_device(void *arg) {
    return print_hex((unsigned[]){from_random_device(), from_random_device()},
                     2 * sizeof(unsigned));
}

PLAIN_TEST(random_device_repeats_in_a_run_and_not_outside) {
    check_repeats(print_from_random_device);
    CHECK(from_random_device() != from_random_device() ||
          from_random_device() != from_random_device());
}

TEST(an_fstream_is_on_the_disk_of_its_node, .seeds = 2) {
    ofstream_append("f", "1234");
    ofstream_append("f", "5678");
    CHECK_EQ(edo_sim_get_file(edo_sim_self(), "f", NULL, 0), 8);
    CHECK_OK(memcmp(&(uint64_t){ifstream_word("f")}, "12345678", 8));
}

static int use_iostream(void *arg) {
    print_through_iostream();
    return 0;
}

static int use_iostream_on_a_node(void *arg) {
    return result_of(start_node((edo_node_options){.name = "server", use_iostream}));
}

static int run_iostream(void *arg) {
    return edo_run(use_iostream_on_a_node, NULL, NULL);
}

PLAIN_TEST(a_nodes_cout_and_cerr_go_to_its_log) {
    const char *text = capture(run_iostream, NULL).text;
    CHECK_HAS(text, "server task 2 \"main\": stdout: to cout 1\n");
    CHECK_HAS(text, "server task 2 \"main\": stderr: to cerr 2\n");
}

static int print_uuid(void *arg) {
    uuid_t id;
    uuid_generate_random(id);
    return print_hex(id, sizeof id);
}

PLAIN_TEST(libuuid_repeats) {
    check_repeats(print_uuid);
}

static int print_from_openssl(void *arg) {
    unsigned char bytes[32];
    CHECK(RAND_bytes(bytes, 16) == 1 && RAND_priv_bytes(bytes + 16, 16) == 1);
    return print_hex(bytes, sizeof bytes);
}

PLAIN_TEST(openssl_repeats) {
    check_repeats(print_from_openssl);
}

PLAIN_TEST(openssl_repeats_though_it_was_used_before_and_is_real_again_afterwards) {
    CHECK_OK(print_from_openssl(NULL));
    check_repeats(print_from_openssl);
    setenv("EDO_SEED", "1", true);
    CHECK_OK(edo_run(print_from_openssl, NULL, NULL));
    CHECK_NE(strcmp(capture(print_from_openssl, NULL).text, capture(print_from_openssl, NULL).text),
             0);
}

/* As OpenSSL does: it raises an error and then sends the alert, and it takes any error that is
 * there after a read for that read's. */
static int fail_and_send_alerts(void *arg) {
    const char *name = edo_sim_node_name(edo_sim_self()), *data = NULL;
    int ends[2], timeouts = 0;
    struct timeval patience = {.tv_usec = 1000};
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK_OK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience));
    for (int i = 0; i < 10; i++) {
        ERR_clear_error();
        timeouts += read(ends[0], (char[1]){0}, 1) < 0 && errno == EAGAIN;
        CHECK_EQ(ERR_peek_error(), 0);
        ERR_raise(ERR_LIB_SYS, EPIPE);
        ERR_raise_data(ERR_LIB_SSL, *name, "%s", name);
        CHECK_EQ(write(ends[0], "!", 1), 1);
        CHECK(ERR_get_error() == (ERR_SYSTEM_FLAG | EPIPE));
        CHECK(ERR_peek_error_data(&data, NULL) == ERR_PACK(ERR_LIB_SSL, 0, *name));
        CHECK_OK(strcmp(data, name));
    }
    return 10 - timeouts;
}

TEST(a_call_on_a_socket_mixes_no_other_nodes_errors_into_those_of_openssl, .seeds = 3) {
    edo_node *nodes[2];
    for (int i = 0; i < 2; i++)
        CHECK_OK(edo_sim_node_start(
            &nodes[i], &(edo_node_options){.name = i ? "b" : "a", .main = fail_and_send_alerts}));
    for (int i = 0; i < 2; i++) CHECK_OK(edo_sim_node_wait(nodes[i], NULL));
}

static int use_chrono(void *arg) {
    return chrono_steady() < 0;
}

static int use_a_thread(void *arg) {
    start_std_thread();
    return 0;
}

PLAIN_TEST(an_escape_inside_a_library_is_traced_to_its_caller) {
    edo_sim_options strict = {.strict = true};
    expect_failure(use_chrono, NULL, strict, EDO_SIM_ESCAPE, "from use_chrono (");
    expect_failure(print_uuid, NULL, strict, EDO_SIM_ESCAPE, "from print_uuid (");
    expect_failure(print_from_openssl, NULL, strict, EDO_SIM_ESCAPE, "RAND_bytes");
    expect_failure(use_a_thread, NULL, (edo_sim_options){0}, EDO_SIM_ESCAPE, "pthread_create");
}
