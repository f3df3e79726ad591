/* Hides a task's OpenSSL errors from the tasks that run while it is inside a call on a socket.
 *
 * OpenSSL queues errors for each thread, and a workload's tasks run on one even while they block.
 * It sends an alert with the error already queued, and takes whatever is there after a read for a
 * failure of that read. */
#ifndef EDO_RUNTIME_SIM_POSIX_OPENSSL_ERRORS_H
#define EDO_RUNTIME_SIM_POSIX_OPENSSL_ERRORS_H

/* Empties the queue, and at the end of the block makes it what it was. Without OpenSSL 3 in the
 * program it does nothing. */
#define EDO__KEEP_OPENSSL_ERRORS()                        \
    __attribute__((cleanup(edo__openssl_errors_put_back), \
                   unused)) struct edo__openssl_error *kept_errors = edo__openssl_errors_take()

struct edo__openssl_error *edo__openssl_errors_take(void);
void edo__openssl_errors_put_back(struct edo__openssl_error **errors);

#endif
