/* Keeps the lists of nodes that fail together. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/kind.h"

#include <string.h>

static struct edo__table zones;

void edo__zones_begin(void) {
    zones = (struct edo__table){0};
}

static uint64_t key_of(const char *name) {
    return edo__text_key(0, name, strlen(name));
}

static struct edo__zone *find(const char *name) {
    EDO__TABLE_EACH (entry, &zones, key_of(name)) {
        struct edo__zone *zone = EDO__CONTAINER(entry, struct edo__zone, by_name);
        assert(zone->count > 0);
        if (strcasecmp(zone->nodes[0]->options.zone, name) == 0) return zone;
    }
    return NULL;
}

void edo__zone_join(edo_node *node) {
    if (!node->options.zone) return;
    struct edo__zone *zone = find(node->options.zone);
    if (!zone) {
        zone = edo__sim_new(sizeof *zone);
        edo__table_add(&zones, &zone->by_name, key_of(node->options.zone));
    }
    EDO__MAKE_ROOM(zone->nodes, zone->capacity, zone->count);
    zone->nodes[zone->count++] = node;
    zone->names = NULL;
    edo__node_faults(node)->zone = zone;
}

const char *edo_sim_zone_nodes(const char *name) {
    struct edo__zone *zone = edo__simulating && name ? find(name) : NULL;
    if (!zone || zone->names) return zone ? zone->names : NULL;
    size_t size = 0;
    for (size_t i = 0; i < zone->count; i++) size += strlen(zone->nodes[i]->name) + 1;
    char *end = edo__sim_alloc(size);
    zone->names = end;
    for (size_t i = 0; i < zone->count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? "," : ""), zone->nodes[i]->name);
    return zone->names;
}
