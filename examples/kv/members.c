/* Who is in a cluster. */
#include "members.h"

#include <ctype.h>

const struct name *member_at(const struct members *members, const struct name *address) {
    for (size_t i = 0; i < members->count; i++)
        if (same_address(&members->names[i], address)) return &members->names[i];
    return NULL;
}

bool members_have(const struct members *members, const struct name *name) {
    const struct name *member = member_at(members, name);
    return member && member->id == name->id;
}

bool members_add(struct members *members, const struct name *name) {
    if (member_at(members, name)) return true;
    if (members->count == MAX_MEMBERS) return false;
    size_t i = members->count++;
    for (; i > 0 && strcmp(members->names[i - 1].address, name->address) > 0; i--)
        members->names[i] = members->names[i - 1];
    members->names[i] = *name;
    return true;
}

void members_remove(struct members *members, const struct name *address) {
    size_t kept = 0;
    for (size_t i = 0; i < members->count; i++)
        if (!same_address(&members->names[i], address)) members->names[kept++] = members->names[i];
    members->count = kept;
}

/* ---- For people ---- */

bool name_parse(struct name *out, edo_view text) {
    *out = (struct name){0};
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1])) text.size--;
    while (text.size > 0 && isspace((unsigned char)text.data[0])) text.data++, text.size--;
    if (text.size >= NAME_SIZE) return false;
    for (size_t i = 0; i < text.size; i++) {
        if (!isgraph((unsigned char)text.data[i]) || text.data[i] == ',') return false;
        out->address[i] = (char)tolower((unsigned char)text.data[i]);
    }
    const char *colon = strrchr(out->address, ':');
    int64_t port = 0;
    return colon && colon > out->address && parse_integer(text_view(colon + 1), &port) &&
           port > 0 && port <= UINT16_MAX;
}

bool members_parse(struct members *out, edo_view text) {
    out->count = 0;
    for (size_t start = 0, end = 0; start < text.size; start = ++end) {
        while (end < text.size && text.data[end] != ',') end++;
        struct name name;
        if (!name_parse(&name, (edo_view){text.data + start, end - start})) return false;
        if (!members_add(out, &name)) return false;
    }
    return true;
}

struct buffer members_text(const struct members *members) {
    struct buffer text = copy_of(text_view(""));
    for (size_t i = 0; i < members->count; i++)
        put_text(&text, "%s%s", i > 0 ? "," : "", members->names[i].address);
    return text;
}

/* ---- For the log and for messages ---- */

void put_name(struct buffer *buffer, const struct name *name) {
    put_field(buffer, text_view(name->address));
    put_number(buffer, name->id);
}

void take_name(struct cursor *cursor, struct name *out) {
    take_text(cursor, out->address, NAME_SIZE);
    out->id = take_number(cursor);
}

struct buffer members_encode(const struct members *members) {
    struct buffer bytes = {0};
    for (size_t i = 0; i < members->count; i++) put_name(&bytes, &members->names[i]);
    return bytes;
}

void members_decode(struct members *out, edo_view bytes) {
    struct cursor cursor = {bytes, false};
    for (out->count = 0; cursor.rest.size > 0 && out->count < MAX_MEMBERS; out->count++)
        take_name(&cursor, &out->names[out->count]);
}
