/* JSON, and the merging of shards' reports, which a zero byte parts in the input. What merges can
 * be written in every format, and its JSON parses. Any text comes back from being quoted. */
#include "runtime/sim/runner/report.h"

#include "runtime/sim/runner/json.h"
#include "runtime/sim/runner/quote.h"
#include "tests/fuzz/runner.h"

#include <ctype.h>

static char *written(void (*write)(FILE *file, const void *arg), const void *arg) {
    SCRATCH(file, "", 0);
    REQUIRE(edo__write_file("report", file.path, write, arg) == 0);
    return text_of(&file);
}

static void write_string(FILE *file, const void *text) {
    edo__print_json(file, text);
}

static void write_for_people(FILE *file, const void *arg) {
    const struct edo__report *report = arg;
    for (size_t i = 0; i < report->count; i++) {
        edo__print_summary(file, report->tallies[i]);
        edo__print_tables(file, report->tallies[i]);
    }
    edo__print_totals(file, report);
}

/* Bytes that are no UTF-8 are replaced, but only the first time. */
static void check_quoting(const char *text) {
    bool is_ascii = true;
    for (const char *c = text; *c; c++) is_ascii &= isascii(*c) != 0;
    const struct edo__json *once = edo__json_parse(written(write_string, text));
    REQUIRE(once && once->text);
    const struct edo__json *twice = edo__json_parse(written(write_string, once->text));
    REQUIRE(twice && same_text(twice->text, is_ascii ? text : once->text));
}

static void require_in_range(const struct edo__tally *tally) {
    for (size_t i = 0; i < tally->goal_count; i++) REQUIRE(tally->goals[i].site.line >= 0);
    for (size_t i = 0; i < tally->finding_count; i++) REQUIRE(tally->findings[i].elapsed >= 0);
}

static void check(char *input, size_t size) {
    size_t first_size = strlen(input);
    size_t count = first_size < size ? 2 : 1;
    const char *rest = input + first_size + count - 1;
    if (size < 200) check_quoting(input);
    SCRATCH(first, input, first_size);
    SCRATCH(second, rest, strlen(rest));
    struct edo__report report = {.program = "program"};
    if (edo__merge(&report, (char *[]){first.path, second.path}, count) < 0) return;

    for (size_t i = 0; i < report.count; i++) require_in_range(report.tallies[i]);
    REQUIRE(edo__json_member(edo__json_parse(written(edo__write_json, &report)), "tests"));
    REQUIRE(strstr(written(edo__write_junit, &report), "</testsuites>"));
    REQUIRE(strstr(written(edo__write_tap, &report), edo__format("1..%zu\n", report.count)));
    REQUIRE(strstr(written(write_for_people, &report), " passed, "));
}

DRIVE_IN_RUNNER(check)
