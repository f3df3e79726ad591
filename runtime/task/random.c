/* The public random calls, on top of the random provider, and the generator behind the real one. */
#include "runtime/task/random.h"

#include "runtime/task/runtime.h"
#include "runtime/util/chacha.h"

#include <edo/random.h>

#include <pthread.h>
#include <stdlib.h>
#include <sys/random.h>

/* ---- The system's generator ---- */

/* It has no key while its position is 0. */
static EDO__THREAD_LOCAL struct edo__chacha generator;

static void forget_key(void) {
    generator.position = 0;
}

__attribute__((constructor(101))) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_key);
}

EDO__OUTLINED void take_key(void) {
    uint8_t key[EDO__CHACHA_KEY_SIZE];
    if (getentropy(key, sizeof key) < 0) abort(); /* there is no way to report it */
    edo__chacha_init(&generator, key, 0);
}

EDO__OUTLINED uint64_t draw_from_next_batch(void) {
    if (EDO__UNLIKELY(generator.position == 0)) take_key();
    return edo__chacha_next(&generator);
}

EDO__INLINE uint64_t system_draw(void) {
    return EDO__UNLIKELY(edo__chacha_spent(&generator)) ? draw_from_next_batch()
                                                        : edo__chacha_next(&generator);
}

uint64_t edo__system_draw(void *context, const char *label, uint64_t outcomes) {
    return system_draw();
}

void edo__system_fill(void *context, void *buffer, size_t size) {
    if (EDO__UNLIKELY(generator.position == 0)) take_key();
    edo__chacha_fill(&generator, buffer, size);
}

/* ---- The calls ---- */

/* A call through the table would cost as much as the draw. */
EDO__INLINE uint64_t draw_from(const edo_random_provider *random, const char *label,
                               uint64_t outcomes) {
    return EDO__LIKELY(random->draw == edo__system_draw)
               ? system_draw()
               : EDO__CALL(*random, draw, label, outcomes);
}

/* A wrapper may return one value for ever, so the redraws are bounded. A fair source reaches the
 * bound with probability below 2^-64. */
enum { MAX_DRAWS = 64 };

/* Lemire's method: the high half of draw * bound, redrawn when the low half shows the draw to be
 * one of the 2^64 % bound that would make some results likelier than others. */
uint64_t edo__random_below(const edo_random_provider *random, uint64_t bound, const char *label) {
    assert(bound > 0);
    for (int draws = 1;; draws++) {
        __extension__ unsigned __int128 product = draw_from(random, label, bound);
        product *= bound;
        uint64_t low = (uint64_t)product;
        if (low >= bound || low >= -bound % bound || draws == MAX_DRAWS)
            return (uint64_t)(product >> 64);
    }
}

static const edo_random_provider *provider(void) {
    return &edo__self()->runtime->providers.random;
}

EDO__INLINE uint64_t draw(const char *label) {
    return draw_from(provider(), label, 0);
}

uint64_t edo_random_u64(void) {
    return draw("edo_random_u64");
}

uint64_t edo_random_range(uint64_t low, uint64_t high) {
    return low < high ? low + edo__random_below(provider(), high - low, "edo_random_range") : low;
}

double edo_random_f64(void) {
    return edo__fraction_of(draw("edo_random_f64"));
}

bool edo_random_bool(double probability) {
    const struct edo__simulator_ops *simulator = edo__self()->runtime->simulator;
    if (simulator) simulator->announce_coin(probability);
    return edo__fraction_of(draw("edo_random_bool")) < probability;
}

void edo_random_bytes(void *buffer, size_t size) {
    const edo_random_provider *random = provider();
    if (!buffer || size == 0) return;
    if (random->fill == edo__system_fill && edo__chacha_fill_small(&generator, buffer, size))
        return;
    EDO__CALL(*random, fill, buffer, size);
}
