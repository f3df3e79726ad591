/* Writing a user's text so that it stays text. Bytes that are no UTF-8 are replaced. */
#ifndef EDO_RUNTIME_SIM_RUNNER_QUOTE_H
#define EDO_RUNTIME_SIM_RUNNER_QUOTE_H

#include <stdio.h>

/* With its quotes, and safe inside an HTML script too. NULL gives null. */
void edo__print_json(FILE *out, const char *text);
/* For an element or an attribute. */
void edo__print_xml(FILE *out, const char *text);
/* Each line after `before`, with no control character that a terminal would obey. */
void edo__print_lines(FILE *out, const char *before, const char *text);

/* Itself, if a shell takes it as one plain word, or a quoted copy in the runner's memory. */
const char *edo__shell_word(const char *word);

#endif
