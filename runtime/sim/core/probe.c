/* Names places, and follows a task from each visit of the probed one. */
#include "runtime/sim/core/probe.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/node.h"

enum { MAX_TASKS_IN_SCENE = 32 };

static struct watch {
    uint64_t last_place, visits;
    uint64_t task; /* that made the last visit, while it is followed; or 0 */
    size_t length; /* of its path since then */
    size_t scene;
    uint64_t ties; /* visits that have had the best rank */
} watch;

void edo__probe_begin(void) {
    watch = (struct watch){0};
}

uint64_t edo__probe_last_place(void) {
    return watch.last_place;
}

static uint64_t place_of(const struct edo__point_site *site) {
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    const struct edo__stack *stack = sim_task->domain_member.task->fiber.stack;
    uintptr_t depth =
        (uintptr_t)stack->bottom + stack->size - (uintptr_t)__builtin_frame_address(0);
    uint64_t key = edo__mix(edo__mix(1 + site->point, sim_task->node->index), depth);
    return edo__mix(edo__mix(key, (uintptr_t)sim_task->entry), (uintptr_t)site->where) | 1;
}

static size_t present_scene(void) {
    uint64_t sum = 0;
    size_t count = 0;
    EDO__LIST_EACH (link, &edo__world.node->domain.tasks) {
        if (count++ == MAX_TASKS_IN_SCENE) break;
        const struct edo__sim_task *other =
            EDO__CONTAINER(link, struct edo__sim_task, domain_member.link);
        if (other != edo__world.sim_task) sum += edo__mix(1, (uintptr_t)other->last_caller);
    }
    return edo__part_of(edo__mix(2, sum), EDO__SCENES);
}

/* Each of the visits that tie is as likely to be the one that is reported. */
static void rank_visit(const struct edo__probe *probe, struct edo__sighting *best) {
    size_t rank = watch.length * (UINT8_MAX + 1) - probe->tries[watch.scene];
    if (rank < best->rank) return;
    watch.ties = rank > best->rank ? 1 : watch.ties + 1;
    if (edo__part_of(edo__mix(probe->salt + watch.visits, rank), watch.ties) == 0)
        *best =
            (struct edo__sighting){.visit = watch.visits - 1, .rank = rank, .scene = watch.scene};
}

static void follow(const struct edo__probe *probe, uint64_t place) {
    struct edo__sighting *sighting = &edo__world.verdict->sighting;
    assert(watch.length < EDO__PATH_LENGTH);
    bool goes_on = probe->mode == EDO__LEARN_PATH || place == probe->path.places[watch.length];
    if (probe->mode == EDO__LEARN_PATH) sighting->path.places[watch.length] = place;
    watch.length += goes_on;
    if (goes_on && probe->mode == EDO__SEEK_PATH) rank_visit(probe, sighting);
    if (!goes_on || watch.length == EDO__PATH_LENGTH) watch.task = 0;
}

bool edo__probe_visit(const struct edo__point_site *site) {
    const struct edo__probe *probe = &edo__world.plan->probe;
    uint64_t place = watch.last_place = place_of(site);
    if (place == probe->place) {
        if (probe->mode == EDO__STRIKE) return watch.visits++ == probe->visit;
        watch.visits++;
        bool is_past = probe->mode == EDO__LEARN_PATH && edo_sim_draws() > probe->draws;
        watch.task = is_past ? 0 : edo__current->id;
        watch.length = 0;
        watch.scene = present_scene();
        if (!is_past) edo__world.verdict->sighting.path = (struct edo__code_path){0};
    }
    if (watch.task == edo__current->id) follow(probe, place);
    return false;
}
