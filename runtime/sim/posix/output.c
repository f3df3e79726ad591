/* Each stream of each node collects its own line, so partial lines never mix. */
#include "runtime/sim/posix/output.h"

#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/posix/subsystem.h"

#include <string.h>
#include <unistd.h>

/* A longer line is split. Of a node's later lines only the last are kept, for a failure. */
enum { LONGEST_LINE = 800, MOST_LINES = 100000 };

struct edo__output {
    uint64_t lines;
    struct line {
        size_t length;
        unsigned char bytes[LONGEST_LINE + 1];
    } pending[2];
};

static void log_line(edo_node *node, int stream, const char *text) {
    uint64_t before = edo__node_posix(node)->output->lines++;
    const char *name = stream == STDOUT_FILENO ? "stdout" : "stderr";
    EDO__COUNT_WORK(LINE, 1);
    if (before == MOST_LINES)
        edo__event_log_output(node, name, "(too many lines: the rest are left out)", false);
    edo__event_log_output(node, name, text, before >= MOST_LINES);
}

static void end_line(edo_node *node, int stream) {
    struct line *line = &edo__node_posix(node)->output->pending[stream - STDOUT_FILENO];
    assert(line->length <= LONGEST_LINE);
    if (line->length > 0 && line->bytes[line->length - 1] == '\r') line->length--;
    const unsigned char *at = line->bytes, *end = at + line->length;
    line->bytes[line->length] = '\0';
    line->length = 0;
    do {
        char text[LONGEST_LINE + sizeof "\\x00"];
        char *to = text;
        while (at < end && to < text + LONGEST_LINE) {
            size_t length = *at == '\t' ? 1 : edo__printable_length(at);
            if (length == 0)
                to += sprintf(to, "\\x%02x", *at++);
            else
                to = mempcpy(to, *at == '\t' ? " " : (const char *)at, length);
            at += length;
        }
        *to = '\0';
        log_line(node, stream, text);
    } while (at < end);
}

void edo__output_write(edo_node *node, int stream, const void *data, size_t size) {
    assert(stream == STDOUT_FILENO || stream == STDERR_FILENO);
    assert(node->index > 0);
    if (size == 0) return;
    struct edo__node_posix *state = edo__node_posix(node);
    if (!state->output) state->output = edo__sim_new(sizeof *state->output);
    struct line *line = &state->output->pending[stream - STDOUT_FILENO];
    for (const unsigned char *at = data; size > 0; at++, size--) {
        if (*at == '\n' || line->length == LONGEST_LINE) end_line(node, stream);
        if (*at != '\n') line->bytes[line->length++] = *at;
    }
}

void edo__output_end(edo_node *node) {
    const struct edo__output *output = edo__node_posix(node)->output;
    for (int stream = STDOUT_FILENO; output && stream <= STDERR_FILENO; stream++) {
        if (output->pending[stream - STDOUT_FILENO].length > 0) end_line(node, stream);
    }
}
