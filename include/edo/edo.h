/* The whole of edo's API but the simulator's and TLS, and the conventions that every call follows.
 *
 * Names     A call is edo_THING_verb. A try_ call gives -EAGAIN where its namesake would wait, and
 *           an edo_on_ call makes a case for edo_select. A double underscore marks a private name.
 * Order     A call that makes something takes its `out` first; only the run, set or node to spawn
 *           in comes before that. Any other takes its handle or path first. A size follows its
 *           buffer.
 * Errors    A call returns 0, a count, or a negative errno. One that fails takes ownership of
 *           nothing and leaves its out-parameters alone. A bad argument, such as a NULL handle or
 *           buffer, is -EINVAL. A transfer too big for the kernel is just short.
 * Handles   Opaque and reference-counted. X_ref() adds a reference. X_unref() drops one and accepts
 *           NULL; the last one closes and frees. X_close() closes at once and leaves the handle
 *           valid: channels and semaphores then give -EPIPE, and sockets, files and the like
 *           -EBADF. Any task on any worker may use any handle while a reference to it is held.
 * Owners    A handle that comes through `out` is the caller's to unref. What a call is given stays
 *           the caller's, and may be freed once it returns, unless its comment says otherwise.
 * Options   NULL or a zeroed struct means the defaults, where every field has one. Later releases
 *           put new fields in `reserved`: it must be zero in what edo is given, and is zero in what
 *           edo fills in. So initialise a struct by the names of its fields.
 * Waiting   A call marked "waits" may suspend the task. It returns -ECANCELED in an aborted task,
 *           and -ETIME when the task's deadline comes, never earlier; either way it consumed
 *           nothing. An operation that completed while being cancelled returns its real result.
 *           Past the deadline a call that is ready still succeeds, but a loop of them gets -ETIME
 *           after 128 to 256 calls. (-ETIMEDOUT is TCP's own: that connection is dead.)
 * Memory    A call may use what it is given until it returns. What a task did before it spawns,
 *           sends, unlocks, releases, notifies, cancels, aborts, closes or ends is visible to the
 *           task that then starts, receives that, or is told of it. Time orders nothing, nor does
 *           a try_ call that gives -EAGAIN.
 * Threads   Waits on anything but sockets and files also work from a plain thread or a blocking
 *           job, which they block. Socket and file calls return -EPERM there.
 */
#ifndef EDO_H
#define EDO_H

#include <edo/address.h>
#include <edo/adopt.h>
#include <edo/base.h>
#include <edo/broadcast.h>
#include <edo/buffer.h>
#include <edo/buffered.h>
#include <edo/chan.h>
#include <edo/check.h>
#include <edo/checksum.h>
#include <edo/child.h>
#include <edo/copy.h>
#include <edo/dormant.h>
#include <edo/driver.h>
#include <edo/file.h>
#include <edo/fs.h>
#include <edo/group.h>
#include <edo/insight.h>
#include <edo/interval.h>
#include <edo/joinset.h>
#include <edo/layer.h>
#include <edo/local.h>
#include <edo/log.h>
#include <edo/mutex.h>
#include <edo/net.h>
#include <edo/notify.h>
#include <edo/poller.h>
#include <edo/provider.h>
#include <edo/random.h>
#include <edo/run.h>
#include <edo/rwlock.h>
#include <edo/select.h>
#include <edo/semaphore.h>
#include <edo/serve.h>
#include <edo/signal.h>
#include <edo/task.h>
#include <edo/time.h>
#include <edo/token.h>
#include <edo/udp.h>
#include <edo/unix.h>

#endif
