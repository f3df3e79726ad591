/* Makes draws, and records, compares or replays them. */
#include "runtime/sim/core/draw.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/memfile.h"
#include "runtime/sim/core/transcript.h"
#include "runtime/sim/core/work.h"
#include "runtime/task/random.h"
#include "runtime/util/chacha.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { CHOICES, ENTROPY };

static struct {
    struct edo__chacha choices, entropy;
    uint64_t count, fingerprint;
    uint64_t fast_until; /* draws up to this count need nothing but the generator */
    uint64_t coin_at;    /* the draw that is a coin with this probability */
    double probability;
    size_t breakpoints_passed;
    struct edo__recipe recipe;
} stream;

static struct edo__memfile recording, expectation;

/* The key is the seed's eight bytes, least significant first, and expected zeros. */
static void seed_generator(struct edo__chacha *generator, uint64_t seed, uint64_t nonce) {
    uint8_t key[EDO__CHACHA_KEY_SIZE] = {0};
    memcpy(key, &seed, sizeof seed);
    edo__chacha_init(generator, key, nonce);
}

static void seed_streams(uint64_t seed) {
    seed_generator(&stream.choices, seed, CHOICES);
    seed_generator(&stream.entropy, seed, ENTROPY);
}

uint64_t edo__first_draw_of(uint64_t seed) {
    struct edo__chacha generator;
    seed_generator(&generator, seed, CHOICES);
    return edo__chacha_next(&generator);
}

static const struct edo__breakpoint *next_breakpoint(void) {
    size_t passed = stream.breakpoints_passed;
    assert(passed <= stream.recipe.length);
    return passed < stream.recipe.length ? &stream.recipe.breakpoints[passed] : NULL;
}

static void update_fast_path(void) {
    const struct edo__plan *plan = edo__world.plan;
    uint64_t until = next_breakpoint() ? next_breakpoint()->draws : UINT64_MAX;
    if (plan->break_at > stream.count) until = EDO__MIN(until, plan->break_at - 1);
    bool watched = plan->record_to || plan->expected || plan->lists_choices ||
                   EDO__TRACING(edo__world.runtime, EDO__STEPS);
    stream.fast_until = watched ? 0 : until;
}

void edo__draws_begin(void) {
    const struct edo__plan *plan = edo__world.plan;
    seed_streams(plan->seed);
    stream.count = stream.coin_at = stream.breakpoints_passed = 0;
    stream.fingerprint = edo__mix(1, plan->seed);
    stream.recipe.length = 0;
    if (plan->recipe && plan->recipe->length > 0) stream.recipe = *plan->recipe;
    if (plan->record_to) edo__memfile_begin(&recording, plan->record_to);
    if (plan->expected) edo__memfile_begin(&expectation, plan->expected);
    if (plan->transcript) edo__transcript_begin();
    update_fast_path();
}

void edo__draws_end(void) {
    edo__world.verdict->draws = stream.count;
    edo__world.verdict->fingerprint = edo__mix(stream.fingerprint, (uint64_t)edo__world.now);
    if (edo__world.plan->record_to) edo__memfile_flush(&recording);
    if (EDO__TRANSCRIBING) edo__transcript_end();
}

/* ---- Comparing with the first run, or with a tape ---- */

enum { DESCRIPTION_SIZE = 140 };

static const char *describe(const struct edo__draw *draw, char text[DESCRIPTION_SIZE]) {
    if (!draw) return "no further draw";
    int length = snprintf(text, DESCRIPTION_SIZE, "\"%s\"", draw->label);
    if (draw->outcomes) length += sprintf(text + length, " of %" PRIu64, draw->outcomes);
    if (draw->task) length += sprintf(text + length, " by task %" PRIu64, draw->task);
    (void)sprintf(text + length, " at %s s", EDO__SECONDS(draw->elapsed));
    return text;
}

static void diverge(uint64_t number, const struct edo__draw *expected, const struct edo__draw *now,
                    const char *remark) {
    char first[DESCRIPTION_SIZE];
    char second[DESCRIPTION_SIZE];
    uint64_t place = expected ? edo__text_key(1, expected->label, strlen(expected->label)) : 0;
    if (now) place = edo__text_key(place, now->label, strlen(now->label));
    edo__world.verdict->failure.place = place >> 16 | 1;
    if (EDO__TRANSCRIBING) edo__transcript_describe(&edo__world.verdict->failure.divergence);
    edo__world.verdict->failure.divergence.draw = number;
    if (edo__world.plan->mode == EDO__FROM_TAPE)
        EDO__FAIL(EDO_SIM_DIVERGED,
                  "the tape stops fitting at draw %" PRIu64 ": it has %s, and the run makes %s",
                  number, describe(expected, first), describe(now, second));
    EDO__FAIL(EDO_SIM_DIVERGED,
              "the runs diverge at draw %" PRIu64 ": the first made %s, the second %s%s", number,
              describe(expected, first), describe(now, second), remark);
}

static void compare_with_expected(struct edo__draw *now) {
    struct edo__draw expected;
    if (!edo__memfile_read(&expectation, &expected, sizeof expected))
        diverge(stream.count, NULL, now, "");
    if (strcmp(expected.label, now->label) != 0 || expected.outcomes != now->outcomes ||
        expected.task != now->task || expected.elapsed != now->elapsed ||
        stream.count == edo__world.plan->diverge_at)
        diverge(stream.count, &expected, now, "");
    if (edo__world.plan->mode == EDO__FROM_TAPE)
        now->bits = expected.bits;
    else if (expected.fingerprint != now->fingerprint)
        diverge(stream.count, &expected, now,
                ", after a transfer or an entropy read of another size");
}

void edo__draws_check_end(void) {
    /* The last draw, so that the run's last step is compared too. */
    edo__draw("end", 1);
    struct edo__draw expected;
    if (!edo__world.plan->expected || !edo__memfile_read(&expectation, &expected, sizeof expected))
        return;
    if (EDO__TRANSCRIBING) edo__transcript_draw();
    diverge(stream.count + 1, &expected, NULL, "");
}

/* ---- Drawing ---- */

static uint64_t add_to_fingerprint(uint64_t bits) {
    stream.fingerprint = edo__mix(stream.fingerprint + (uint64_t)edo__world.now, bits);
    return bits;
}

static void pass_breakpoint(void) {
    const struct edo__breakpoint *breakpoint = next_breakpoint();
    if (!breakpoint || breakpoint->draws != stream.count) return;
    seed_streams(breakpoint->seed);
    stream.breakpoints_passed++;
    EDO__SIM_TRACE(EDO__INFO, "goes on from seed %" PRIu64, breakpoint->seed);
}

void edo__draws_announce_coin(double probability) {
    stream.coin_at = stream.count + 1;
    stream.probability = probability;
}

static void list_choice(struct edo__draw seen) {
    struct edo__verdict *verdict = edo__world.verdict;
    struct edo__draw *draw = &seen;
    if (stream.coin_at == stream.count) {
        double rarer = EDO__MIN(stream.probability, 1 - stream.probability);
        draw->outcomes = rarer * EDO__COIN_PARTS >= 1 ? 2 : !(rarer > 0);
        draw->bits = edo__fraction_of(draw->bits) < stream.probability ? 0 : UINT64_MAX;
    }
    if (draw->outcomes == 1) return;
    if (draw->outcomes == 0 || draw->outcomes > EDO__MAX_OUTCOMES)
        verdict->has_open_draws = true;
    else if (verdict->choice_count++ < EDO__MAX_CHOICES)
        verdict->choices[verdict->choice_count - 1] =
            (struct edo__choice){stream.count, (uint16_t)draw->outcomes,
                                 (uint16_t)edo__part_of(draw->bits, draw->outcomes)};
}

__attribute__((noinline)) static uint64_t draw_slow(const char *label, uint64_t outcomes) {
    const struct edo__plan *plan = edo__world.plan;
    pass_breakpoint();
    stream.count++;
    struct edo__draw draw = {
        .bits = edo__chacha_next(&stream.choices),
        .outcomes = outcomes,
        .fingerprint = stream.fingerprint,
        .task = edo__current->id,
        .elapsed = edo__world.now - EDO_SIM_BOOT,
    };
    memcpy(draw.label, label, strnlen(label, sizeof draw.label - 1));
    if (plan->transcript) edo__transcript_draw();
    if (plan->expected) compare_with_expected(&draw);
    if (plan->lists_choices) list_choice(draw);
    if (plan->record_to && !edo__memfile_write(&recording, &draw, sizeof draw))
        EDO__FAIL(EDO_SIM_LIMIT, "there is no memory to record more draws in");
    EDO__SIM_TRACE(EDO__STEPS, "draw %" PRIu64 ", %s: %016" PRIx64, stream.count, label, draw.bits);
    if (stream.count == plan->break_at) edo__stop_in_debugger("the draw that was asked for");
    update_fast_path();
    return add_to_fingerprint(draw.bits);
}

EDO__OUTLINED uint64_t draw_from_next_batch(void) {
    return add_to_fingerprint(edo__chacha_next(&stream.choices));
}

uint64_t edo__draw(const char *label, uint64_t outcomes) {
    if (EDO__UNLIKELY(stream.count >= stream.fast_until)) return draw_slow(label, outcomes);
    stream.count++;
    if (EDO__UNLIKELY(edo__chacha_spent(&stream.choices))) return draw_from_next_batch();
    return add_to_fingerprint(edo__chacha_next(&stream.choices));
}

void edo__fingerprint_add(uint64_t value) {
    stream.fingerprint = edo__mix(stream.fingerprint, value);
}

void edo__entropy_fill(void *buffer, size_t size) {
    edo__fingerprint_add(size);
    EDO__COUNT_WORK(BYTE_DRAWN, size);
    edo__chacha_fill(&stream.entropy, buffer, size);
}

int64_t edo__choose_magnitude(const char *label, int64_t low, int64_t high) {
    uint64_t bits = edo__draw(label, 0);
    if (high <= low) return low;
    assert(low > 0);
    uint64_t doublings = 64 - (uint64_t)__builtin_clzll((uint64_t)((high - 1) / low));
    int64_t from = low << edo__part_of(bits, doublings);
    return from + (int64_t)edo__part_of(bits << 16, (uint64_t)EDO__MIN(from, high - from) + 1);
}

edo_duration edo__latency_of(uint64_t bits, edo_duration low, edo_duration high, unsigned tail) {
    assert(low <= high);
    edo_duration usual =
        low + (edo_duration)edo__part_of(bits >> 32 << 32, (uint64_t)(high - low) + 1);
    bool in_tail = tail > 0 && (bits >> 16) % 64 == 0;
    return in_tail ? usual << (1 + (bits >> 22 & 0x3ff) % tail) : usual;
}

/* ---- The provider and the public calls ---- */

static uint64_t provide_draw(void *context, const char *label, uint64_t outcomes) {
    return edo__draw(label, outcomes);
}

/* One draw keys a generator of its own, so that a large buffer does not fill a tape. */
static void provide_fill(void *context, void *buffer, size_t size) {
    struct edo__chacha generator;
    seed_generator(&generator, edo__draw("edo_random_bytes", 0), CHOICES);
    EDO__COUNT_WORK(BYTE_DRAWN, size);
    edo__chacha_fill(&generator, buffer, size);
    edo__fingerprint_add(size);
}

const edo_random_provider edo__sim_random = {
    .size = sizeof(edo_random_provider),
    .draw = provide_draw,
    .fill = provide_fill,
};

uint64_t edo_sim_seed(void) {
    return edo__simulating ? edo__world.plan->seed : 0;
}

uint64_t edo_sim_draws(void) {
    return edo__simulating ? stream.count : 0;
}

int edo_sim_reseed_at(uint64_t draws, uint64_t seed) {
    if (!edo__simulating) return -EPERM;
    if (draws < stream.count) return -EINVAL;
    struct edo__breakpoint *all = stream.recipe.breakpoints;
    size_t place = stream.breakpoints_passed;
    while (place < stream.recipe.length && all[place].draws < draws) place++;
    if (place == stream.recipe.length || all[place].draws != draws) {
        if (stream.recipe.length == EDO__MAX_BREAKPOINTS) return -E2BIG;
        memmove(all + place + 1, all + place, (stream.recipe.length++ - place) * sizeof *all);
        all[place] = (struct edo__breakpoint){draws, seed};
    } /* else the recipe's own breakpoint wins */
    update_fast_path();
    return 0;
}
