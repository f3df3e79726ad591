/* Who is in a cluster. */
#include "members.h"

#include <ctype.h>

bool name_parse(struct name *out, edo_view text) {
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1])) text.size--;
    while (text.size > 0 && isspace((unsigned char)text.data[0])) text.data++, text.size--;
    if (text.size == 0 || text.size >= NAME_SIZE) return false;
    for (size_t i = 0; i < text.size; i++) {
        if (!isgraph((unsigned char)text.data[i]) || text.data[i] == ',') return false;
        out->text[i] = (char)tolower((unsigned char)text.data[i]);
    }
    out->text[text.size] = '\0';
    const char *colon = strrchr(out->text, ':');
    int64_t port = 0;
    return colon && colon > out->text && parse_integer(text_view(colon + 1), &port) && port > 0 &&
           port <= UINT16_MAX;
}

bool members_have(const struct members *members, const struct name *name) {
    for (size_t i = 0; i < members->count; i++)
        if (same_name(&members->names[i], name)) return true;
    return false;
}

bool members_add(struct members *members, const struct name *name) {
    if (members_have(members, name)) return true;
    if (members->count == MAX_MEMBERS) return false;
    size_t i = members->count++;
    for (; i > 0 && strcmp(members->names[i - 1].text, name->text) > 0; i--)
        members->names[i] = members->names[i - 1];
    members->names[i] = *name;
    return true;
}

void members_remove(struct members *members, const struct name *name) {
    size_t kept = 0;
    for (size_t i = 0; i < members->count; i++)
        if (!same_name(&members->names[i], name)) members->names[kept++] = members->names[i];
    members->count = kept;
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
        put_text(&text, "%s%s", i > 0 ? "," : "", members->names[i].text);
    return text;
}
