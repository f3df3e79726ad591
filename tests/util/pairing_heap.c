/* The pairing heap, against a search of all its members. */
#include "runtime/util/pairing_heap.h"
#include "tests/support/unit.h"

static void the_root_has_the_lowest_key_whichever_nodes_come_and_go(void **state) {
    enum { NODES = 200 };
    struct edo__pairing_node nodes[NODES], *heap = NULL;
    bool is_in[NODES] = {false};
    struct edo__chacha random = seeded(1);
    for (int step = 0; step < 100000; step++) {
        size_t i = heap && step % 4 == 0 ? (size_t)(heap - nodes)
                                         : (size_t)(edo__chacha_next(&random) % NODES);
        if (is_in[i])
            edo__pairing_remove(&heap, &nodes[i]);
        else
            edo__pairing_add(&heap, &nodes[i], (int64_t)(edo__chacha_next(&random) % 500) - 250);
        is_in[i] = !is_in[i];
        int64_t lowest = INT64_MAX;
        for (size_t j = 0; j < NODES; j++) {
            if (is_in[j] && nodes[j].key < lowest) lowest = nodes[j].key;
        }
        assert_int_equal(heap ? heap->key : INT64_MAX, lowest);
        assert_true(!heap || is_in[heap - nodes]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_root_has_the_lowest_key_whichever_nodes_come_and_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
