/* A node's one small record, kept through power cuts and silent damage to writes. */
#ifndef ZOO_STABLE_H
#define ZOO_STABLE_H

#include <stdbool.h>
#include <stddef.h>

/* Waits until the record can be read. If none was ever saved, leaves *record alone. False in an
 * aborted task, and if the record has rotted on the disk: the service must not start then. */
bool stable_load(void *record, size_t size);

/* For tests: some node has refused to start for that reason. One copy cannot survive it, so the
 * service still owes no wrong answer, but it no longer owes an answer. */
bool stable_has_rotted(void);

/* Waits. Saves *next, and once that is durable copies it to *record. After an error the next boot
 * may load either. One task at a time may call. */
int stable_replace(void *record, const void *next, size_t size);

#endif
