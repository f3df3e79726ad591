/* A shared library with a variable of each kind. */
#ifndef EDO_TESTS_GUESTBOOK_H
#define EDO_TESTS_GUESTBOOK_H

/* Counts the visit in each of them, and gives its number, or -1 if they disagree. */
int guestbook_sign(void);

/* The address of one that is otherwise unused. */
long *guestbook_margin(void);

#endif
