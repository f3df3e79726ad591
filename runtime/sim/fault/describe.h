/* Puts faults into words, for the trace, the event log and reports. */
#ifndef EDO_RUNTIME_SIM_FAULT_DESCRIBE_H
#define EDO_RUNTIME_SIM_FAULT_DESCRIBE_H

#include <edo/sim.h>

/* Also for use outside a run: "power cut on node b, for 0.3 s". */
enum { EDO__SENTENCE_SIZE = 800 };
const char *edo__fault_describe(const edo_fault *fault, char text[EDO__SENTENCE_SIZE]);
/* As a story file has it; NULL past the last. */
const char *edo__moment_name(edo_fault_moment moment);

/* These two take the run's own record, and trace it too. */
void edo__event_log_fault(const edo_fault *fault, const void *where);
/* Many would crowd out a failure's last events, so only the fullest trace has each of them. */
void edo__event_log_fault_over(const edo_fault *fault, bool is_one_of_many);

#endif
