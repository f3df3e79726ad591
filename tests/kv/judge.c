/* Checks that a history of a map, recorded elsewhere, is linearizable. Each line of the standard
 * input is an event, and operations are numbered from 0 in the order of their calls:
 *
 *     call CLIENT GET|SET|SETNX|DEL|EXISTS|INCR|APPEND KEY [VALUE]
 *     reply OPERATION ok|nil|error|no-effect|unknown|number N|value [TEXT]
 *
 * Exits with the verdict, or with 3 after an error. */
#include <edo/sim.h>
#include <edo/sim/history.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *next_word(char **line) {
    const char *word = strsep(line, " \n");
    return word ? word : "";
}

static int find_word(const char *word, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (strcmp(word, words[i]) == 0) return i;
    return -1;
}

static edo_bytes bytes_of(const char *text) {
    return (edo_bytes){text, strlen(text)};
}

static int record(edo_history *history, char *line) {
    /* In the order of their enums. */
    static const char *const calls[] = {"GET",    "SET",  "SETNX",  "DEL",
                                        "EXISTS", "INCR", "APPEND", NULL};
    static const char *const replies[] = {"ok", "nil", "number", "value", "error", NULL};
    bool is_call = strcmp(next_word(&line), "call") == 0;
    int64_t number = strtoll(next_word(&line), NULL, 10);
    const char *kind = next_word(&line);
    const char *text = next_word(&line);
    if (is_call) {
        edo_call call = {EDO_MAP_GET + find_word(kind, calls), bytes_of(text),
                         .value = bytes_of(next_word(&line))};
        return edo_history_invoke(history, (uint32_t)number, &call) < 0 ? -EINVAL : 0;
    }
    if (strcmp(kind, "unknown") == 0) return edo_history_unknown(history, number);
    if (strcmp(kind, "no-effect") == 0) return edo_history_no_effect(history, number);
    if (find_word(kind, replies) < 0) return -EINVAL;
    edo_reply reply = {.kind = (edo_reply_kind)find_word(kind, replies)};
    if (reply.kind == EDO_REPLY_NUMBER) reply.number = strtoll(text, NULL, 10);
    if (reply.kind == EDO_REPLY_VALUE) reply.value = bytes_of(text);
    return edo_history_reply(history, number, &reply);
}

int main(void) {
    EDO_AUTO(edo_history) history = NULL;
    int rc = edo_history_new(&history, &edo_map_model, NULL);
    char *line = NULL;
    size_t capacity = 0, count = 0;
    for (; rc == 0 && getline(&line, &capacity, stdin) > 0; count++) rc = record(history, line);
    free(line);
    edo_history_report report = {0};
    if (rc == 0) rc = edo_history_check(history, &report);
    if (rc < 0) {
        fprintf(stderr, "judge: after %zu lines: %s\n", count, strerror(-rc));
        return 3;
    }
    fputs(report.text, stdout);
    return rc;
}
