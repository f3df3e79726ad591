/* The table of links, and their latency and bandwidth. */
#include "runtime/sim/net/link.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"

#define MIN_LATENCY EDO_US(100)
#define MAX_LATENCY EDO_MS(1)
#define LONGEST_LATENCY EDO_SEC(3600)
enum { TAIL = 6, LOOPBACK_SPEED_UP = 8, LARGEST_SEGMENT = 64 << 10 };

static struct edo__table links;

void edo__links_begin(void) {
    links = (struct edo__table){0};
}

struct edo__link *edo__link_of(edo_node *from, edo_node *to) {
    uint64_t key = (uint64_t)from->index * EDO_MAX_NODES + to->index;
    struct edo__entry *entry = edo__table_find(&links, key);
    if (entry) return EDO__CONTAINER(entry, struct edo__link, entry);
    struct edo__link *link = edo__sim_alloc(sizeof *link);
    *link = (struct edo__link){.from = from, .to = to};
    edo__list_init(&link->ends);
    edo__table_add(&links, &link->entry, key);
    return link;
}

/* At most a millisecond of the link's bandwidth, so that a slow link delivers bytes steadily. */
size_t edo__link_largest_segment(const struct edo__link *link) {
    uint64_t rate = link->bytes_per_second;
    if (rate == 0 || rate / 1000 > LARGEST_SEGMENT) return LARGEST_SEGMENT;
    return EDO__MAX(rate / 1000, EDO__ETHERNET_SEGMENT);
}

edo_instant edo__link_transmit(struct edo__link *link, size_t size, uint64_t bits) {
    edo_instant sent = edo__world.now;
    if (link->bytes_per_second) {
        uint64_t on_wire = size * (uint64_t)EDO_SEC(1) / link->bytes_per_second;
        sent = link->free_at = edo__add_saturating(EDO__MAX(sent, link->free_at), (int64_t)on_wire);
    }
    if (link->max_latency)
        return edo__add_saturating(sent,
                                   edo__latency_of(bits, link->min_latency, link->max_latency, 0));
    edo_duration latency = edo__latency_of(bits, MIN_LATENCY, MAX_LATENCY, TAIL);
    return edo__add_saturating(sent,
                               link->from == link->to ? latency / LOOPBACK_SPEED_UP : latency);
}

int edo_sim_set_link(edo_node *from, edo_node *to, const edo_link_options *options) {
    static const edo_link_options defaults;
    if (!options) options = &defaults;
    edo_duration most = options->max_latency ? options->max_latency : options->min_latency;
    if (!from || !to || options->min_latency < 0 || most < options->min_latency ||
        most > LONGEST_LATENCY || !EDO__RESERVED_IS_ZERO(options))
        return -EINVAL;
    if (!edo__simulating) return -EPERM;
    struct edo__link *link = edo__link_of(from, to);
    link->min_latency = options->min_latency;
    link->max_latency = most;
    link->bytes_per_second = options->bytes_per_second;
    return 0;
}
