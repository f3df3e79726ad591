/* For test_memory.py: a node that allocates in many ways, and whose allocations fail. */
#include <edo/edo.h>
#include <edo/sim.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <vector>

extern "C" void *library_allocates(size_t size);

static void *volatile sink;

static int sleep_on(void * /* arg */) {
    return edo_sleep(EDO_FOREVER);
}

static int hoard(void * /* arg */) {
    char *text = nullptr;
    std::vector<long> numbers;
    for (long i = 0; i < 10000; i++) numbers.push_back(i);
    sink = new char[70000];
    sink = library_allocates(60000);
    if (asprintf(&text, "%50000d", 1) < 0) return 1;
    sink = strdup(text + 10000);
    for (int i = 0; i < 5; i++) edo_spawn(nullptr, sleep_on, nullptr, nullptr);
    std::printf("%zu\n", numbers.size());
    sink = malloc(400000);
    sink = reallocarray(sink, 500, 1000);
    sink = realloc(sink, 550000);
    sink = reallocarray(sink, 900, 1000);
    return 0;
}

static void fail_next() {
    edo_fault fault = {};
    fault.kind = EDO_INJECT_FAILED_ALLOCATION;
    fault.node = "server";
    edo_sim_inject(&fault);
}

static int fail_malloc(void * /* arg */) {
    fail_next();
    if ((sink = library_allocates(1)) != nullptr) return 1;
    fail_next();
    return (sink = reallocarray(sink, 2, 2)) != nullptr ? 1 : 0;
}

static int fail_new(void * /* arg */) {
    fail_next();
    try {
        sink = new int;
    } catch (const std::bad_alloc &) {
        return 0;
    }
    return 1;
}

static int take_care(void * /* arg */) {
    for (int i = 0; i < 200 && edo_sleep(EDO_MS(10)) == 0; i++) {
        try {
            std::vector<char> bytes(100);
            sink = bytes.data();
            free(sink = malloc(100));
        } catch (const std::bad_alloc &) {
        }
    }
    return 0;
}

static int on_server(void *main) {
    edo_node_options options = {};
    options.name = "server";
    options.main = reinterpret_cast<edo_fn>(main);
    options.memory_budget = 1000000;
    edo_node *node = nullptr;
    int rc = edo_sim_node_start(&node, &options);
    return rc < 0 ? rc : edo_sim_node_wait(node, nullptr);
}

int main(int argc, char **argv) {
    edo_sim_test tests[4] = {};
    const char *names[] = {"hoard", "malloc", "new", "careful"};
    const edo_fn mains[] = {hoard, fail_malloc, fail_new, take_care};
    for (size_t i = 0; i < 4; i++) {
        tests[i].name = names[i];
        tests[i].fn = on_server;
        tests[i].arg = reinterpret_cast<void *>(mains[i]);
    }
    tests[3].options.faults = EDO_FAULT_ALLOCATION;
    return edo_sim_main(argc, argv, tests, 4);
}
