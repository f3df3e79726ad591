/* Adds nodes to a pairing heap, and removes them. */
#include "runtime/util/pairing_heap.h"

static void attach(struct edo__pairing_node **from, struct edo__pairing_node *node) {
    *from = node;
    if (node) node->from = from;
}

static struct edo__pairing_node *meld(struct edo__pairing_node *a, struct edo__pairing_node *b) {
    if (!a || !b) return a ? a : b;
    assert(a != b);
    struct edo__pairing_node *low = a->key <= b->key ? a : b;
    struct edo__pairing_node *high = low == a ? b : a;
    attach(&high->sibling, low->child);
    attach(&low->child, high);
    return low;
}

/* The two-pass method of Fredman, Sedgewick, Sleator and Tarjan: melding the children in pairs
 * first is what makes a removal cheap. */
static struct edo__pairing_node *meld_children(const struct edo__pairing_node *parent) {
    struct edo__pairing_node *pairs = NULL;
    for (struct edo__pairing_node *a = parent->child, *next = NULL; a; a = next) {
        struct edo__pairing_node *b = a->sibling;
        next = b ? b->sibling : NULL;
        struct edo__pairing_node *pair = meld(a, b);
        pair->sibling = pairs;
        pairs = pair;
    }
    struct edo__pairing_node *heap = NULL;
    for (struct edo__pairing_node *next = NULL; pairs; pairs = next) {
        next = pairs->sibling;
        heap = meld(heap, pairs);
    }
    return heap;
}

void edo__pairing_add(struct edo__pairing_node **heap, struct edo__pairing_node *node,
                      int64_t key) {
    node->child = NULL;
    node->key = key;
    *heap = meld(*heap, node);
}

void edo__pairing_remove(struct edo__pairing_node **heap, struct edo__pairing_node *node) {
    bool is_root = node == *heap;
    assert(is_root || *node->from == node);
    if (!is_root) attach(node->from, node->sibling);
    *heap = meld(is_root ? NULL : *heap, meld_children(node));
}
