/* Parses and prints the runner's small notations. */
#include "runtime/sim/runner/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *edo__skip_blanks(const char *text) {
    return text + strspn(text, " \t\r\n");
}

bool edo__take_number(const char **text, uint64_t *out) {
    const char *start = edo__skip_blanks(*text);
    if (!isdigit((unsigned char)*start)) return false; /* strtoull would take a sign */
    char *end = NULL;
    errno = 0;
    uint64_t number = strtoull(start, &end, strncasecmp(start, "0x", 2) == 0 ? 16 : 10);
    if (errno) return false;
    *out = number;
    *text = edo__skip_blanks(end);
    return true;
}

bool edo__parse_number(const char *text, uint64_t *out) {
    uint64_t number = 0;
    if (!edo__take_number(&text, &number) || *text) return false;
    *out = number;
    return true;
}

const char *edo__parse_recipe(const char *text, struct edo__recipe *recipe, uint64_t *seed,
                              bool *has_seed) {
    static const char form[] = "write count@seed,count@seed, with numbers below 2^64";
    recipe->length = 0;
    if (!*edo__skip_blanks(text)) return NULL;
    for (uint64_t least = 0;; text++) {
        struct edo__breakpoint step;
        if (!edo__take_number(&text, &step.draws) || *text++ != '@' ||
            !edo__take_number(&text, &step.seed))
            return form;
        if (step.draws < least || step.draws == UINT64_MAX)
            return "each count is from the start of the run, so they must rise";
        least = step.draws + 1;
        if (step.draws == 0) {
            *seed = step.seed;
            *has_seed = true;
        } else if (recipe->length < EDO__MAX_BREAKPOINTS) {
            recipe->breakpoints[recipe->length++] = step;
        } else {
            return "it has more than 256 breakpoints";
        }
        if (*text != ',') return *text ? form : NULL;
    }
}

void edo__print_recipe(FILE *out, uint64_t seed, const struct edo__recipe *recipe) {
    fprintf(out, "0@%" PRIu64, seed);
    for (size_t i = 0; recipe && i < recipe->length; i++)
        fprintf(out, ",%" PRIu64 "@%" PRIu64, recipe->breakpoints[i].draws,
                recipe->breakpoints[i].seed);
}

void edo__print_word(FILE *out, const char *word) {
    bool plain = *word;
    for (const char *c = word; *c; c++)
        plain &=
            isalnum((unsigned char)*c) || strchr("%+,-./:@_", *c) || (*c == '=' && *word == '-');
    if (plain) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    }
    fputc('\'', out);
}
