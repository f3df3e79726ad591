/* The library of subject.c, which is built in two versions. */
#ifndef EDO_TESTS_SIM_COMMAND_PART_H
#define EDO_TESTS_SIM_COMMAND_PART_H

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition), _Exit(1)))

extern int part_counter;  /* starts at 5; the constructor adds 1 */
extern char part_order[]; /* a letter for each constructor that has run */
extern _Thread_local int part_local;

int part_version(void);
int part_count(void);
const char *part_ask(void); /* calls part_name, which the binary has too */
const char *part_name(void);
/* Requires that this thread's variables are as new, and changes them. */
void part_use_thread_locals(void);
void part_note(const char *text); /* appends to the file "notes" */

int subject_export(void); /* the binary's, for a plug-in */

#endif
