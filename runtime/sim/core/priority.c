/* Keeps a worker's tasks of high priority in line. */
#include "runtime/sim/core/priority.h"

/* A task that yields goes behind a turn of ordinary steps, and so does one that has had so many
 * steps without any of those between them. */
enum { STEPS_PER_TURN = 64, LONGEST_STREAK = 64 };

void edo__priority_init(struct edo__priority_lines *lines) {
    edo__list_init(&lines->urgent);
    edo__list_init(&lines->behind);
}

void edo__priority_join(struct edo__priority_lines *lines, struct edo__priority_place *place,
                        bool has_yielded) {
    assert(!edo__list_linked(&place->link));
    if (place->joined_at != lines->ordinary_steps) place->streak = 0;
    place->joined_at = lines->ordinary_steps;
    place->is_behind = has_yielded || ++place->streak > LONGEST_STREAK;
    if (place->is_behind) place->streak = 0;
    edo__list_push(place->is_behind ? &lines->behind : &lines->urgent, &place->link);
}

static struct edo__priority_place *first_of(const struct edo__list *line) {
    return edo__list_empty(line) ? NULL
                                 : EDO__CONTAINER(line->next, struct edo__priority_place, link);
}

struct edo__priority_place *edo__priority_before(struct edo__priority_lines *lines,
                                                 const struct edo__priority_place *chosen) {
    if (edo__list_linked(&chosen->link) && !chosen->is_behind) return NULL;
    struct edo__priority_place *behind = first_of(&lines->behind);
    if (behind && lines->ordinary_steps - behind->joined_at >= STEPS_PER_TURN) return behind;
    struct edo__priority_place *urgent = first_of(&lines->urgent);
    lines->ordinary_steps += !urgent;
    return urgent;
}
