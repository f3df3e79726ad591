/* Numbers and recipes as people type them, and words as a shell needs them. */
#ifndef EDO_RUNTIME_SIM_RUNNER_TEXT_H
#define EDO_RUNTIME_SIM_RUNNER_TEXT_H

#include "runtime/sim/plan.h"

#include <stdio.h>

const char *edo__skip_blanks(const char *text);

/* Reads a decimal or 0x number and the blanks around it, and moves *text past them. */
bool edo__take_number(const char **text, uint64_t *out);
/* The same, where nothing else may follow. */
bool edo__parse_number(const char *text, uint64_t *out);

/* Returns NULL, or what is wrong. A breakpoint at 0 goes into *seed, and sets *has_seed. */
const char *edo__parse_recipe(const char *text, struct edo__recipe *recipe, uint64_t *seed,
                              bool *has_seed);
/* Begins with the seed, so that it is all that a replay needs. recipe may be NULL. */
void edo__print_recipe(FILE *out, uint64_t seed, const struct edo__recipe *recipe);

/* Quotes it if a shell would not take it as one plain word. */
void edo__print_word(FILE *out, const char *word);

#endif
