/* usage: PROGRAM NUMBER SEEDS
 * Sweeps one generated program, and prints how many seeds failed and whether the first raced. */
#include "tests/races/program.h"

#include <edo/sim.h>
#include <inttypes.h>

void nap(struct actor *self, int naps) {
    EDO_SHIELD();
    OK(edo_sleep(EDO_MS(1)));
}

void note_start(struct actor *self) {}

void await_start(struct actor *self, struct actor *child) {}

void linger(void) {}

void enter_edo(struct actor *self) {}

void leave_edo(struct actor *self) {}

void hint_release(unsigned hints, void *object) {}

void hint_acquire(unsigned hints, void *object) {}

void hint_sequence_ends(atomic_int *flag) {}

void hint_return(struct record *local) {}

bool hint_skips(void) {
    return false;
}

struct record *on_stack(struct record *local) {
    return local;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    uint64_t number = strtoull(argv[1], NULL, 10), seeds = strtoull(argv[2], NULL, 10);
    const edo_sim_options options = {.seed = 1 + number * seeds,
                                     .seeds = seeds,
                                     .jobs = 1,
                                     .keep_going = true,
                                     .threads = true,
                                     .time_limit = EDO_SEC(60)};
    edo_sim_report report;
    OK(edo_sim_run(run_program, (void *)&programs[number], &options, &report));
    printf("%" PRIu64 " %d\n", report.seeds_failed, report.outcome == EDO_SIM_RACE);
    return 0;
}
