/* Who is in a cluster. A node's name is the address at which the others reach it. */
#ifndef KV_MEMBERS_H
#define KV_MEMBERS_H

#include "bytes.h"

enum { MAX_MEMBERS = 9, NAME_SIZE = 128 };

struct name {
    char text[NAME_SIZE]; /* empty for nobody */
};

struct members {
    size_t count;
    struct name names[MAX_MEMBERS]; /* sorted */
};

static inline bool same_name(const struct name *a, const struct name *b) {
    return strcmp(a->text, b->text) == 0;
}

/* Takes HOST:PORT, and drops the blanks around it. */
bool name_parse(struct name *out, edo_view text);

bool members_have(const struct members *members, const struct name *name);
bool members_add(struct members *members, const struct name *name); /* false if it is full */
void members_remove(struct members *members, const struct name *name);

/* The text is the names, with commas between. */
bool members_parse(struct members *out, edo_view text);
struct buffer members_text(const struct members *members);

#endif
