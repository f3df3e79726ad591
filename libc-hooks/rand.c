/* The hooks for rand and its kin, which call glibc's reentrant forms on the boot's state. */
#include "libc-hooks/environment.h"
#include "libc-hooks/hook.h"

/* As the program last seeded them outside a run. Every boot starts from here. */
static _Atomic unsigned first_seed = 1;
static struct drand48_data first_rand48;

static struct edo__generators *own(void) {
    struct edo__generators *generators = edo__hooks->environment->generators();
    if (generators->seeded) return generators;
    generators->seeded = true;
    generators->rand48 = first_rand48;
    initstate_r(first_seed, (char *)generators->random_table, sizeof generators->random_table,
                &generators->random);
    return generators;
}

/* ---- rand and random, which share their state ---- */

HOOK(WEAK, long, random, void) {
    if (!edo__hooks) return REAL(random)();
    int32_t value = 0;
    random_r(&own()->random, &value);
    assert(value >= 0);
    return value;
}

HOOK(WEAK, int, rand, void) {
    return edo__hooks ? (int)edo__hook_random() : REAL(rand)();
}

#define SEEDS(name)                          \
    HOOK(WEAK, void, name, unsigned seed) {  \
        if (edo__hooks) {                    \
            srandom_r(seed, &own()->random); \
            return;                          \
        }                                    \
        first_seed = seed;                   \
        REAL(name)(seed);                    \
    }

/* clang-format off */
SEEDS(srandom)
SEEDS(srand)
/* clang-format on */

/* A table begins one word before the state, with its size and position. */
static char *table_in_use(void) {
    return (char *)(own()->random.state - 1);
}

HOOK(WEAK, char *, initstate, unsigned seed, char *table, size_t size) {
    if (!edo__hooks) {
        first_seed = seed;
        return REAL(initstate)(seed, table, size);
    }
    char *before = table_in_use();
    return initstate_r(seed, table, size, &own()->random) < 0 ? NULL : before;
}

HOOK(WEAK, char *, setstate, char *table) {
    if (!edo__hooks) return REAL(setstate)(table);
    char *before = table_in_use();
    return setstate_r(table, &own()->random) < 0 ? NULL : before;
}

/* ---- drand48 ---- */

/* The form with hidden state, and the one that takes only the multiplier from there. */
#define DRAWS(type, hidden, given)                   \
    HOOK(WEAK, type, hidden, void) {                 \
        if (!edo__hooks) return REAL(hidden)();      \
        type value = 0;                              \
        hidden##_r(&own()->rand48, &value);          \
        return value;                                \
    }                                                \
    HOOK(WEAK, type, given, unsigned short *state) { \
        if (!edo__hooks) return REAL(given)(state);  \
        type value = 0;                              \
        given##_r(state, &own()->rand48, &value);    \
        return value;                                \
    }

/* clang-format off */
DRAWS(double, drand48, erand48)
DRAWS(long, lrand48, nrand48)
DRAWS(long, mrand48, jrand48)
/* clang-format on */

static struct drand48_data *to_seed(void) {
    return edo__hooks ? &own()->rand48 : &first_rand48;
}

HOOK(WEAK, void, srand48, long seed) {
    srand48_r(seed, to_seed());
    if (!edo__hooks) REAL(srand48)(seed);
}

HOOK(WEAK, unsigned short *, seed48, unsigned short *seed) {
    seed48_r(seed, to_seed());
    return edo__hooks ? own()->rand48.__old_x : REAL(seed48)(seed);
}

HOOK(WEAK, void, lcong48, unsigned short *parameters) {
    lcong48_r(parameters, to_seed());
    if (!edo__hooks) REAL(lcong48)(parameters);
}

HOOK_FILE(rand, lcong48);
