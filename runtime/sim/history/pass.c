/* Just-in-time linearization, after Lowe, "Testing for linearizability" (2017). All configurations
 * advance together, one event at a time.
 *
 * A configuration is a model state, and bits that say which operations led to it. Operations take
 * effect as late as they can: nothing happens until one ends, and then each configuration is
 * extended by open operations until that one is among them. If none is left, the history is not
 * linearizable.
 *
 * A set bit only ever restricts, so a configuration subsumes another with the same state if its
 * bits are a subset. An open operation has two, indexed by its slot:
 *   required  It has yet to take effect. A read's bit is cleared in the first state that fits its
 *             reply. An overwrite's is cleared when another overwrite takes effect, since it can
 *             have come just before that one.
 *   consumed  It has taken effect, and cannot again.
 * An unknown operation has only the second, and a class's bits are set from the lowest up.
 *
 * An optional operation can always wait, so it is tried only to enable a target: an open operation
 * whose result it could change. */
#include "runtime/sim/history/pass.h"

#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/table.h"
#include "runtime/util/alloc.h"

enum { FIRST_BUCKETS = 16, COMPACT_ABOVE = 64 << 10, BYTES_PER_WORK = 64, NEEDED_COST = 16 };

struct configuration {
    struct configuration *next, *next_in_bucket;
    edo_bytes state;
    uint64_t state_hash, hash;
    size_t unknowns; /* unknown operations used; after a merge, more than the bits show */
    size_t cost;     /* of the unknown operations used */
    bool subsumed;
    bool survives;   /* the ending operation has taken effect, or need not */
    bool unobserved; /* its last step was optional and no read saw it: useless to overwrite */
    uint64_t bits[]; /* three bitmaps: required, consumed, and unknown operations consumed */
};

struct outcome {
    struct outcome *next;
    size_t size;
    char state[];
};

struct pass {
    const struct edo__search_layout *layout;
    const edo_model *model;
    enum edo__pruning pruning;
    size_t width;
    struct edo__budget *budget;
    struct edo__pass_result result;
    bool stopped;
    uint64_t work;

    size_t slot_words, words, config_size;
    const struct edo__search_op **open, **targets, *ending;
    size_t open_count, target_count, optional_open, classes_begun, unknowns_begun;
    /* Masks of slots. A hashed slot is always either required or consumed, so configurations that
     * differ in it never subsume each other, and its bit can go into the hash. */
    uint64_t *hashed, *overwrites;

    struct edo__arena arena; /* of configurations and states */
    size_t compact_at;
    struct configuration *configs, **end; /* a list, in the order of discovery */
    struct configuration **buckets;
    size_t bucket_count, bucket_capacity, config_count;
};

struct step_context {
    edo_step step;
    struct pass *pass;
    struct outcome *outcomes;
};

static bool test_bit(const uint64_t *bits, size_t bit) {
    return bits[bit / 64] >> bit % 64 & 1;
}

static void assign_bit(uint64_t *bits, size_t bit, bool value) {
    bits[bit / 64] = (bits[bit / 64] & ~(UINT64_C(1) << bit % 64)) | (uint64_t)value << bit % 64;
}

static bool is_required(const struct configuration *config, const struct edo__search_op *op) {
    return test_bit(config->bits, op->slot);
}

static bool is_consumed(const struct pass *pass, const struct configuration *config,
                        const struct edo__search_op *op) {
    return test_bit(config->bits + pass->slot_words, op->slot);
}

/* ---- Limits ---- */

static void stop(struct pass *pass, int verdict) {
    if (!pass->stopped) pass->result.verdict = verdict;
    pass->stopped = true;
}

static void charge(struct pass *pass, uint64_t work) {
    pass->work += work;
    if (EDO__UNLIKELY(pass->work > pass->budget->work)) stop(pass, EDO_UNDECIDED);
}

static void *alloc_charged(struct pass *pass, size_t size) {
    size_t used = pass->arena.size - pass->arena.available + pass->bucket_capacity * sizeof(void *);
    if (EDO__UNLIKELY(size > pass->budget->memory || used > pass->budget->memory - size)) {
        pass->budget->out_of_memory = true;
        stop(pass, EDO_UNDECIDED);
        return NULL;
    }
    void *block = edo__arena_take(&pass->arena, size);
    if (!block) stop(pass, -ENOMEM);
    return block;
}

/* ---- Asking the model ---- */

void *edo__step_scratch(edo_step *step, size_t size) {
    return alloc_charged(EDO__CONTAINER(step, struct step_context, step)->pass, size);
}

void *edo_step_next(edo_step *step, size_t size) {
    if (!step) return NULL;
    struct step_context *context = EDO__CONTAINER(step, struct step_context, step);
    struct outcome *outcome =
        alloc_charged(context->pass, sizeof *outcome + EDO__MIN(size, EDO__MAX_ALLOCATION));
    if (!outcome) return NULL;
    charge(context->pass, size / BYTES_PER_WORK);
    outcome->next = context->outcomes;
    outcome->size = size;
    context->outcomes = outcome;
    return outcome->state;
}

static struct step_context context_for(struct pass *pass, edo_bytes state,
                                       const struct edo__search_op *op) {
    charge(pass, 1 + state.size / BYTES_PER_WORK);
    return (struct step_context){{state, op->call, op->reply, pass->model->arg}, pass, NULL};
}

static bool is_possible(struct pass *pass, edo_bytes state, const struct edo__search_op *op) {
    struct step_context context = context_for(pass, state, op);
    return pass->model->step(&context.step);
}

static bool can_reach_target(struct pass *pass, edo_bytes state) {
    if (!pass->model->within_reach) return true;
    for (size_t i = 0; i < pass->target_count; i++) {
        struct step_context context = context_for(pass, state, pass->targets[i]);
        if (pass->model->within_reach(&context.step)) return true;
    }
    return false;
}

static uint64_t hash_state(const edo_model *model, edo_bytes state) {
    return model->hash ? model->hash(state, model->arg) : edo__bytes_hash(state);
}

static bool same_state(const edo_model *model, edo_bytes a, edo_bytes b) {
    return model->equal ? model->equal(a, b, model->arg) : edo__bytes_equal(a, b);
}

/* ---- The set of configurations ---- */

static void link_config(struct pass *pass, struct configuration *config) {
    struct configuration **bucket = &pass->buckets[config->hash & (pass->bucket_count - 1)];
    config->next_in_bucket = *bucket;
    *bucket = config;
}

static void set_buckets(struct pass *pass, size_t count) {
    assert((count & (count - 1)) == 0);
    if (count > pass->bucket_capacity) {
        void *larger = edo__realloc_uncounted((void *)pass->buckets, count * sizeof(void *));
        if (!larger) {
            stop(pass, -ENOMEM);
            return;
        }
        pass->buckets = (struct configuration **)larger;
        pass->bucket_capacity = count;
    }
    pass->bucket_count = count;
    memset((void *)pass->buckets, 0, count * sizeof(void *));
    for (struct configuration *config = pass->configs; config; config = config->next) {
        if (!config->subsumed) link_config(pass, config);
    }
}

struct comparison {
    bool first_subsumes, second_subsumes;
    bool variants; /* they differ only in their unknown operations */
};

static struct comparison compare(const struct pass *pass, const struct configuration *a,
                                 const struct configuration *b) {
    uint64_t only_a = 0, only_b = 0;
    bool variants = false;
    for (size_t i = 0; i < pass->words; i++) {
        only_a |= a->bits[i] & ~b->bits[i];
        only_b |= b->bits[i] & ~a->bits[i];
        if (i + 1 == 2 * pass->slot_words) variants = !only_a && !only_b;
    }
    return (struct comparison){!only_a && a->unknowns <= b->unknowns,
                               !only_b && b->unknowns <= a->unknowns, variants};
}

/* The width allows only one of the two. Returns false if config, the new one, is dropped. */
static bool evict(struct pass *pass, struct configuration *config, struct configuration *variant) {
    assert(!variant->subsumed);
    assert(config->hash == variant->hash);
    pass->result.exact = false;
    if (pass->pruning == EDO__PRUNE_MERGE) {
        for (size_t i = 0; i < pass->words; i++) config->bits[i] &= variant->bits[i];
        config->unknowns = EDO__MIN(config->unknowns, variant->unknowns);
        config->unobserved = false;
    } else if (config->cost >= variant->cost) {
        variant->survives |= config->survives;
        return false;
    }
    config->survives |= variant->survives;
    variant->subsumed = true;
    return true;
}

/* Returns false if the configuration is subsumed or pruned. */
static bool add_config(struct pass *pass, struct configuration *config) {
    config->hash = config->state_hash;
    for (size_t i = 0; i < pass->slot_words; i++)
        config->hash = edo__mix(config->hash, config->bits[i] & pass->hashed[i]);
    struct configuration *costliest = NULL;
    size_t variants = 0;
    for (struct configuration **link = &pass->buckets[config->hash & (pass->bucket_count - 1)];
         *link;) {
        struct configuration *other = *link;
        charge(pass, 1 + pass->words * sizeof(uint64_t) / BYTES_PER_WORK);
        if (!other->subsumed && other->hash == config->hash &&
            same_state(pass->model, other->state, config->state)) {
            struct comparison found = compare(pass, other, config);
            if (found.first_subsumes) {
                other->survives |= config->survives;
                return false;
            }
            if (found.second_subsumes) {
                config->survives |= other->survives;
                other->subsumed = true;
            } else if (found.variants) {
                variants++;
                if (!costliest || other->cost > costliest->cost) costliest = other;
            }
        }
        if (other->subsumed)
            *link = other->next_in_bucket;
        else
            link = &other->next_in_bucket;
    }
    if (costliest && variants >= pass->width && !evict(pass, config, costliest)) return false;
    link_config(pass, config);
    assert(*pass->end == NULL);
    config->next = NULL;
    *pass->end = config;
    pass->end = &config->next;
    if (++pass->config_count > pass->bucket_count) set_buckets(pass, 4 * pass->bucket_count);
    return true;
}

/* ---- Extending a configuration ---- */

static bool is_read(const struct edo__search_op *op) {
    return op->effect == EDO_EFFECT_READS;
}

static void linearize_reads(struct pass *pass, struct configuration *config) {
    for (size_t i = 0; i < pass->open_count; i++) {
        const struct edo__search_op *read = pass->open[i];
        if (!is_read(read) || !is_required(config, read) || !is_possible(pass, config->state, read))
            continue;
        assign_bit(config->bits, read->slot, false);
        config->unobserved = false;
    }
}

/* Adds what `from` becomes when op takes effect and leaves this state. True if that is new. */
static bool add_successor(struct pass *pass, const struct configuration *from,
                          const struct edo__search_op *op, size_t consumed_bit, edo_bytes state) {
    assert(!test_bit(from->bits, consumed_bit));
    bool is_optional = !op->reply && op != pass->ending;
    if (is_optional && !can_reach_target(pass, state)) return false;
    struct configuration *config = alloc_charged(pass, pass->config_size);
    if (!config) return false;
    charge(pass, 1 + pass->config_size / BYTES_PER_WORK);
    memcpy(config, from, pass->config_size);
    config->subsumed = false;
    config->unobserved = is_optional;
    assign_bit(config->bits, consumed_bit, true);
    if (op->ends == EDO__NEVER) {
        config->unknowns++;
        config->cost += op->likely_needed ? NEEDED_COST : 1;
    } else {
        assign_bit(config->bits, op->slot, false);
    }
    for (size_t i = 0; op->effect == EDO_EFFECT_OVERWRITES && i < pass->slot_words; i++)
        config->bits[i] &= ~pass->overwrites[i];
    if (state.data != from->state.data || state.size != from->state.size) {
        config->state = state;
        config->state_hash = hash_state(pass->model, state);
        linearize_reads(pass, config);
    }
    config->survives = op == pass->ending ||
                       (is_required(from, pass->ending) && !is_required(config, pass->ending));
    return add_config(pass, config);
}

static void try_step(struct pass *pass, const struct configuration *from,
                     const struct edo__search_op *op, size_t consumed_bit) {
    assert(consumed_bit < 64 * pass->words);
    assert(!is_read(op));
    if (from->unobserved && op->effect == EDO_EFFECT_OVERWRITES) return;
    struct edo__arena before = pass->arena;
    struct step_context context = context_for(pass, from->state, op);
    bool possible = pass->model->step(&context.step), added = false;
    if (!possible || pass->stopped)
        context.outcomes = NULL;
    else if (!context.outcomes && op->reply)
        added = add_successor(pass, from, op, consumed_bit, from->state);
    for (const struct outcome *next = context.outcomes; next; next = next->next)
        added |= add_successor(pass, from, op, consumed_bit, (edo_bytes){next->state, next->size});
    if (!added) edo__arena_rewind(&pass->arena, &before);
}

static void try_open(struct pass *pass, const struct configuration *from,
                     const struct edo__search_op *op) {
    assert(op->ends != EDO__NEVER);
    assert(op->begins < pass->ending->ends);
    assert(op->ends >= pass->ending->ends);
    try_step(pass, from, op, 64 * pass->slot_words + op->slot);
}

/* Whether optional operations before this one could make a difference to it. */
static bool is_target(struct pass *pass, const struct configuration *config,
                      const struct edo__search_op *op) {
    if (is_read(op)) return is_required(config, op);
    if (is_consumed(pass, config, op) || (!op->reply && op != pass->ending)) return false;
    if (op->effect == EDO_EFFECT_SETTLES) return !is_possible(pass, config->state, op);
    return op->effect != EDO_EFFECT_OVERWRITES;
}

static void try_class(struct pass *pass, const struct configuration *config,
                      const struct edo__op_class *op_class) {
    assert(op_class->begun > 0);
    assert(op_class->first_bit + op_class->begun <= pass->layout->unknown_count);
    size_t first = 128 * pass->slot_words + op_class->first_bit, low = 0;
    charge(pass, 1);
    if (test_bit(config->bits, first + op_class->begun - 1)) return;
    for (size_t high = op_class->begun - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (test_bit(config->bits, first + middle))
            low = middle + 1;
        else
            high = middle;
    }
    try_step(pass, config, op_class->first_op, first + low);
}

static void try_optional(struct pass *pass, const struct configuration *config) {
    pass->target_count = 0;
    for (size_t i = 0; i < pass->open_count; i++) {
        if (is_target(pass, config, pass->open[i]))
            pass->targets[pass->target_count++] = pass->open[i];
    }
    if (pass->target_count == 0) return;
    for (size_t i = 0; i < pass->open_count; i++) {
        const struct edo__search_op *op = pass->open[i];
        if (!op->reply && op != pass->ending && !is_consumed(pass, config, op))
            try_open(pass, config, op);
    }
    assert(config->unknowns <= pass->unknowns_begun);
    if (config->unknowns == pass->unknowns_begun)
        return; /* or a merged one could be extended for ever */
    for (size_t i = 0; i < pass->classes_begun && !pass->stopped; i++)
        try_class(pass, config, &pass->layout->classes[i]);
}

/* Extends every configuration, including those that this adds. True if one survives. */
static bool extend(struct pass *pass, bool with_optional) {
    const struct edo__search_op *ending = pass->ending;
    bool any_survives = false;
    for (const struct configuration *config = pass->configs; config && !pass->stopped;
         config = config->next) {
        any_survives |= config->survives;
        if (config->subsumed ||
            (is_read(ending) ? !is_required(config, ending) : is_consumed(pass, config, ending)))
            continue;
        charge(pass, 1 + pass->open_count / 8);
        for (size_t i = 0; i < pass->open_count; i++) {
            const struct edo__search_op *op = pass->open[i];
            if ((op->reply || op == ending) && !is_read(op) && !is_consumed(pass, config, op))
                try_open(pass, config, op);
        }
        if (with_optional) try_optional(pass, config);
    }
    return any_survives;
}

/* ---- Events ---- */

static void begin_op(struct pass *pass, const struct edo__search_op *op) {
    if (op->ends == EDO__NEVER) {
        assert(op->slot <= pass->classes_begun); /* classes are numbered as they begin */
        pass->classes_begun += pass->layout->classes[op->slot].begun++ == 0;
        pass->unknowns_begun++;
        return;
    }
    assert(op->slot < pass->layout->slot_count);
    assert(pass->open_count < pass->layout->slot_count);
    bool overwrites = op->effect == EDO_EFFECT_OVERWRITES;
    pass->open[pass->open_count++] = op;
    pass->optional_open += !op->reply;
    assign_bit(pass->overwrites, op->slot, overwrites);
    assign_bit(pass->hashed, op->slot, op->reply && !overwrites && !is_read(op));
    for (struct configuration *config = pass->configs; config && op->reply; config = config->next) {
        assert(!is_consumed(pass, config, op)); /* by the slot's last operation */
        charge(pass, 1);
        assign_bit(config->bits, op->slot, !is_read(op) || !is_possible(pass, config->state, op));
    }
}

/* Copies the live configurations to a new arena and frees the old, as a copying collector does. */
static void compact(struct pass *pass) {
    struct edo__arena old = pass->arena;
    pass->arena = (struct edo__arena){0};
    for (struct configuration **link = &pass->configs; *link; link = &(*link)->next) {
        struct configuration *copy = alloc_charged(pass, pass->config_size + (*link)->state.size);
        if (!copy) break;
        memcpy(copy, *link, pass->config_size);
        copy->state.data = (char *)copy + pass->config_size;
        edo__bytes_put((char *)copy + pass->config_size, (*link)->state);
        *link = copy;
    }
    edo__arena_free(&old);
    pass->compact_at = EDO__MIN(2 * pass->arena.size + COMPACT_ABOVE, pass->budget->memory / 2);
}

static void close_slot(struct pass *pass) {
    struct configuration **link = &pass->configs;
    for (struct configuration *config = pass->configs; config; config = config->next) {
        if (config->subsumed || !config->survives) continue;
        assert(!is_required(config, pass->ending));
        assign_bit(config->bits + pass->slot_words, pass->ending->slot, false);
        *link = config;
        link = &config->next;
    }
    *link = NULL;
    size_t i = 0;
    while (pass->open[i] != pass->ending) i++;
    assert(i < pass->open_count);
    pass->open[i] = pass->open[--pass->open_count];
    pass->optional_open -= !pass->ending->reply;
}

static void end_op(struct pass *pass, size_t index) {
    const struct edo__search_op *op = pass->layout->endings[index];
    struct configuration *before = pass->configs;
    pass->ending = op;
    pass->configs = NULL;
    pass->end = &pass->configs;
    pass->config_count = 0;
    set_buckets(pass, FIRST_BUCKETS);
    while (before && !pass->stopped) {
        struct configuration *config = before;
        before = config->next;
        config->survives = !is_required(config, op);
        config->unobserved = false;
        add_config(pass, config);
    }
    bool has_optional = pass->unknowns_begun > 0 || pass->optional_open > !op->reply;
    if (has_optional && pass->pruning == EDO__PRUNE_LAZY && !pass->layout->needs_optional[index] &&
        extend(pass, false))
        pass->result.exact = false;
    else
        extend(pass, has_optional);
    if (pass->stopped) return;
    close_slot(pass);
    if (!pass->configs) {
        pass->result.stuck = index;
        stop(pass, EDO_NOT_LINEARIZABLE);
    } else if (pass->arena.size - pass->arena.available > pass->compact_at) {
        compact(pass);
    }
}

static void start(struct pass *pass) {
    edo_bytes initial = pass->model->initial;
    for (size_t i = 0; i < pass->layout->class_count; i++) pass->layout->classes[i].begun = 0;
    struct configuration *config = alloc_charged(pass, pass->config_size);
    if (!config) return;
    memset(config, 0, pass->config_size);
    config->state = initial;
    config->state_hash = hash_state(pass->model, initial);
    pass->configs = config;
}

struct edo__pass_result edo__run_pass(const struct edo__search_layout *layout,
                                      enum edo__pruning pruning, size_t width,
                                      struct edo__budget *budget) {
    size_t slot_words = layout->slot_count / 64 + 1;
    size_t words = 2 * slot_words + (layout->unknown_count + 63) / 64;
    struct pass pass = {
        layout,
        layout->model,
        pruning,
        width,
        budget,
        {EDO_LINEARIZABLE, true, 0},
        .slot_words = slot_words,
        .words = words,
        .config_size = sizeof(struct configuration) + words * sizeof(uint64_t),
        .open = (const struct edo__search_op **)edo__alloc_uncounted(2 * (layout->slot_count + 1) *
                                                                     sizeof(void *)),
        .hashed = edo__alloc_uncounted(2 * slot_words * sizeof(uint64_t)),
        .compact_at = EDO__MIN((uint64_t)COMPACT_ABOVE, budget->memory / 2),
    };
    if (pass.open && pass.hashed) {
        memset(pass.hashed, 0, 2 * slot_words * sizeof(uint64_t));
        pass.targets = pass.open + layout->slot_count;
        pass.overwrites = pass.hashed + slot_words;
        start(&pass);
    } else {
        stop(&pass, -ENOMEM);
    }
    for (size_t begun = 0, ended = 0; ended < layout->ending_count && !pass.stopped;) {
        if (begun < layout->count && layout->ops[begun].begins < layout->endings[ended]->ends)
            begin_op(&pass, &layout->ops[begun++]);
        else
            end_op(&pass, ended++);
    }
    assert(pass.stopped || pass.open_count == 0);
    assert(pass.stopped || pass.optional_open == 0);
    budget->work -= EDO__MIN(pass.work, budget->work);
    edo__arena_free(&pass.arena);
    edo__free((void *)pass.buckets);
    edo__free((void *)pass.open);
    edo__free(pass.hashed);
    return pass.result;
}
