/* The keys and values, and the commands on them. It knows nothing of disks or other nodes. */
#ifndef KV_STORE_H
#define KV_STORE_H

#include "bytes.h"

enum { STORE_TREES = 1024 };

/* Starts as all zeros. A key's hash picks a tree, which keeps them low, and fast even if it
 * collides. */
struct store {
    void *trees[STORE_TREES]; /* of tsearch(3) */
    size_t count;
};

enum store_access { NOT_FOR_THE_STORE, READS, WRITES };
enum store_access store_access_of(edo_view command_name);

/* A batch has a field for each command, which has a field for each word. Adds a reply for each. */
void store_execute(struct store *store, edo_view batch, struct buffer *reply);

void store_save(const struct store *store, struct buffer *image); /* equal stores, equal bytes */
void store_load(struct store *store, edo_view image);             /* in place of what it holds */
void store_clear(struct store *store);

#endif
