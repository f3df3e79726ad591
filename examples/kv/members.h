/* Who is in a cluster. */
#ifndef KV_MEMBERS_H
#define KV_MEMBERS_H

#include "bytes.h"

enum { MAX_MEMBERS = 9, NAME_SIZE = 128 };

/* A node with an empty disk must not pass for the member that was at its address before, whose
 * votes and entries it has forgotten. So one that joins draws an id. A founder's is 0. */
struct name {
    char address[NAME_SIZE]; /* at which the others reach it; empty for nobody */
    uint64_t id;
};

struct members {
    size_t count;
    struct name names[MAX_MEMBERS]; /* sorted by address, of which no two are the same */
};

static inline bool same_address(const struct name *a, const struct name *b) {
    return strcmp(a->address, b->address) == 0;
}

static inline bool same_name(const struct name *a, const struct name *b) {
    return a->id == b->id && same_address(a, b);
}

const struct name *member_at(const struct members *members,
                             const struct name *address); /* or NULL */
bool members_have(const struct members *members, const struct name *name);
/* Leaves one that has that address in place. False if there is no room. */
bool members_add(struct members *members, const struct name *name);
void members_remove(struct members *members, const struct name *address);

/* For people: HOST:PORT, with commas between several. Blanks around one are dropped. */
bool name_parse(struct name *out, edo_view text);
bool members_parse(struct members *out, edo_view text);
struct buffer members_text(const struct members *members);

/* For the log and for messages. */
void put_name(struct buffer *buffer, const struct name *name);
void take_name(struct cursor *cursor, struct name *out);
struct buffer members_encode(const struct members *members);
void members_decode(struct members *out, edo_view bytes);

#endif
