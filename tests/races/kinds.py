"""The kinds of synchronisation that generated programs use, as C. program.h has the macros.

A link runs `give` in one actor and `take` in another, and `take` always ends after `give` began.
In a sound link that orders the two actors. A broken one is a near miss, which orders nothing.

A pattern is a whole idiom with data of its own: one actor runs `give`, and the others `take`.
It promises no order afterwards. The accesses of a racy one are in RACES().
"""

from dataclasses import dataclass, replace
from enum import IntFlag


class Hint(IntFlag):
    """As in program.h."""
    NONE = 0
    FENCES = 1
    SEQUENCES = 2
    RETURNS = 4
    KERNEL = 8
    EDO = 16
    CELLS = 32


ANY = frozenset({"TASK", "MIGRATABLE", "JOB", "THREAD"})
TASKS = frozenset({"TASK", "MIGRATABLE"})
MAY_BLOCK = ANY - TASKS


@dataclass(frozen=True)
class Kind:
    name: str
    set_up: str
    give: str
    take: str
    givers: frozenset[str] = ANY
    takers: frozenset[str] = ANY
    hints: Hint = Hint.NONE
    sound: bool = True
    pattern: bool = False

    @property
    def family(self) -> str:
        return self.name.split("_")[0]

    def has_fence(self, gives: bool) -> bool:
        code = self.give if gives else self.take
        return "FENCE" in code or "thread_fence" in code

    @property
    def calls_edo(self) -> bool:
        return "edo_" in self.give + self.take


KINDS: list[Kind] = []


def sound(name: str, set_up: str, give: str, take: str, givers: frozenset[str] = ANY,
          takers: frozenset[str] = ANY, hints: Hint = Hint.NONE) -> None:
    if "FENCE" in give + take:
        hints |= Hint.FENCES
    KINDS.append(Kind(name, set_up, give, take, givers, takers, hints))


def broken(name: str, set_up: str, give: str, take: str, givers: frozenset[str] = ANY,
           takers: frozenset[str] = ANY, hints: Hint = Hint.NONE) -> None:
    """Unless `take` waits for `give` already, the gate keeps the two in their order in time."""
    if "AWAIT" not in take and "UNTIL(LOAD" not in take and "UNTIL(SWAP" not in take:
        give, take = give + "OPEN(1);", "AWAIT(1);" + take
    sound(name, set_up, give, take, givers, takers, hints)
    KINDS[-1] = replace(KINDS[-1], sound=False)


def pattern(name: str, set_up: str, give: str, take: str = "", actors: frozenset[str] = ANY
            ) -> None:
    sound(name, set_up, give, take or give, actors, actors)
    KINDS[-1] = replace(KINDS[-1], sound="RACES" not in give, pattern=True)


# ---- Locks ----

def lock_kinds(name: str, set_up: str, lock: str, unlock: str, other: str = "") -> None:
    """`other` takes the lock in another way, perhaps only to read."""
    sound(name, set_up, f"{lock} l->ready = 1; {unlock}",
          f"UNTIL(({{ {other or lock} int ready = l->ready; {unlock} ready; }}));")
    if other:
        sound(name + "_first", set_up, f"{other} OPEN(1); {unlock}", f"AWAIT(1); {lock} {unlock}")
    pattern(name + "_section", set_up, f"{lock} l->data++; {unlock}",
            f"{other} use(l->data); {unlock}" if other else "")
    pattern(name + "_forgotten", set_up, f"{lock} RACES(l->data++); {unlock}",
            "RACES(use(l->data));")


def unshared_kinds(name: str, set_up: str, first: str, second: str) -> None:
    """Two critical sections, each with a %s for its body, that do not exclude each other."""
    broken(name, set_up, first % "", second % "")
    pattern(name + "_section", set_up, first % "RACES(l->data++);", second % "RACES(l->data++);")


MUTEX = "OK(edo_mutex_new(&l->mutex));"
LOCK, UNLOCK = "OK(edo_mutex_lock(l->mutex));", "edo_mutex_unlock(l->mutex);"
lock_kinds("mutex", MUTEX, LOCK, UNLOCK)
lock_kinds("mutex_try", MUTEX, LOCK, UNLOCK, "UNTIL(edo_mutex_try_lock(l->mutex) == 0);")
lock_kinds("mutex_select", MUTEX, LOCK, UNLOCK, "SELECT(0, edo_on_lock(l->mutex));")
sound("mutex_handed_over", MUTEX + LOCK, UNLOCK,
      "EDO_AUTO(edo_mutex_guard) guard = NULL; OK(edo_mutex_hold(&guard, l->mutex));")
unshared_kinds("mutex_other", MUTEX + "OK(edo_mutex_new(&l->other_mutex));", f"{LOCK} %s {UNLOCK}",
               f"{LOCK} %s {UNLOCK}".replace("l->", "l->other_"))
broken("mutex_busy", MUTEX, f"{LOCK} {UNLOCK} {LOCK} OPEN(1); AWAIT(2); {UNLOCK}",
       "AWAIT(1); CHECK(edo_mutex_try_lock(l->mutex) == -EAGAIN); OPEN(2);")
broken("mutex_timed_out", MUTEX, f"{LOCK} {UNLOCK} {LOCK} OPEN(1); AWAIT(2); {UNLOCK}",
       "AWAIT(1); EDO_TIMEOUT(EDO_MS(1)); CHECK(edo_mutex_lock(l->mutex) == -ETIME); OPEN(2);")

COND = MUTEX + "OK(edo_cond_new(&l->cond));"
COND_WAIT = f"{LOCK} while (!l->ready) OK(edo_cond_wait(l->cond, l->mutex)); {UNLOCK}"
sound("cond_signal", COND, f"{LOCK} l->ready = 1; edo_cond_signal(l->cond); {UNLOCK}", COND_WAIT)
sound("cond_broadcast", COND, f"{LOCK} l->ready = 1; {UNLOCK} edo_cond_broadcast(l->cond);",
      COND_WAIT)
sound("cond_unlocks", COND, COND_WAIT.replace("while", "OPEN(1); while"),
      f"AWAIT(1); {LOCK} l->ready = 1; edo_cond_signal(l->cond); {UNLOCK}")
broken("cond_unheard", COND, "edo_cond_signal(l->cond);",
       f"{LOCK} EDO_TIMEOUT(EDO_MS(1)); CHECK(edo_cond_wait(l->cond, l->mutex) < 0); {UNLOCK}")

RWLOCK = "OK(edo_rwlock_new(&l->rwlock));"
READ, WRITE = "OK(edo_rwlock_read(l->rwlock));", "OK(edo_rwlock_write(l->rwlock));"
RW_UNLOCK = "edo_rwlock_unlock(l->rwlock);"
lock_kinds("rwlock_write", RWLOCK, WRITE, RW_UNLOCK)
lock_kinds("rwlock_read", RWLOCK, WRITE, RW_UNLOCK, READ)
sound("rwlock_downgrade", RWLOCK,
      f"{WRITE} edo_rwlock_downgrade(l->rwlock); OPEN(1); AWAIT(2); {RW_UNLOCK}",
      f"AWAIT(1); {READ} OPEN(2); {RW_UNLOCK}")
unshared_kinds("rwlock_readers", RWLOCK, f"{READ} %s {RW_UNLOCK}", f"{READ} %s {RW_UNLOCK}")

PLOCK, PUNLOCK = "pthread_mutex_lock(&l->pmutex);", "pthread_mutex_unlock(&l->pmutex);"
lock_kinds("pmutex", "", PLOCK, PUNLOCK)
lock_kinds("pmutex_try", "", PLOCK, PUNLOCK, "UNTIL(pthread_mutex_trylock(&l->pmutex) == 0);")
unshared_kinds("pmutex_other", "", f"{PLOCK} %s {PUNLOCK}",
               f"{PLOCK} %s {PUNLOCK}".replace("l->", "l->other_"))
broken("pmutex_busy", "", f"{PLOCK} {PUNLOCK} {PLOCK} OPEN(1); AWAIT(2); {PUNLOCK}",
       "AWAIT(1); CHECK(pthread_mutex_trylock(&l->pmutex) == EBUSY); OPEN(2);", givers=MAY_BLOCK)
lock_kinds("pspin", "pthread_spin_init(&l->spinlock, 0);", "pthread_spin_lock(&l->spinlock);",
           "pthread_spin_unlock(&l->spinlock);")

PREAD, PWRITE = "pthread_rwlock_rdlock(&l->prwlock);", "pthread_rwlock_wrlock(&l->prwlock);"
PRW_UNLOCK = "pthread_rwlock_unlock(&l->prwlock);"
lock_kinds("prwlock_write", "", PWRITE, PRW_UNLOCK)
lock_kinds("prwlock_read", "", PWRITE, PRW_UNLOCK, PREAD)
unshared_kinds("prwlock_readers", "", f"{PREAD} %s {PRW_UNLOCK}", f"{PREAD} %s {PRW_UNLOCK}")

for wake in "signal", "broadcast":
    sound("pcond_" + wake, "", f"{PLOCK} l->ready = 1; pthread_cond_{wake}(&l->pcond); {PUNLOCK}",
          f"{PLOCK} while (!l->ready) pthread_cond_wait(&l->pcond, &l->pmutex); {PUNLOCK}",
          takers=MAY_BLOCK)
broken("pcond_unheard", "", "pthread_cond_signal(&l->pcond);",
       f"{PLOCK} pthread_cond_timedwait(&l->pcond, &l->pmutex, &(struct timespec){{0}}); {PUNLOCK}")

# ---- Semaphores, barriers, wait groups and once ----

SEMAPHORE = "OK(edo_semaphore_new(&l->semaphore, %d));"
ACQUIRE = "OK(edo_semaphore_acquire(l->semaphore, 1));"
RELEASE = "OK(edo_semaphore_release(l->semaphore, 1));"
sound("semaphore", SEMAPHORE % 0, RELEASE, ACQUIRE)
sound("semaphore_try", SEMAPHORE % 0, RELEASE,
      "UNTIL(edo_semaphore_try_acquire(l->semaphore, 1) == 0);")
sound("semaphore_select", SEMAPHORE % 0, RELEASE, "SELECT(0, edo_on_acquire(l->semaphore, 1));")
sound("semaphore_close", SEMAPHORE % 0, "edo_semaphore_close(l->semaphore);",
      "CHECK(edo_semaphore_acquire(l->semaphore, 1) == -EPIPE);")
broken("semaphore_too_few", SEMAPHORE % 0, RELEASE,
       "CHECK(edo_semaphore_try_acquire(l->semaphore, 2) == -EAGAIN);")
broken("semaphore_spare", SEMAPHORE % 2, ACQUIRE, ACQUIRE)
pattern("semaphore_section", SEMAPHORE % 1, f"{ACQUIRE} l->data++; {RELEASE}")

SEM, POST = "OK(sem_init(&l->sem, 0, %d));", "OK(sem_post(&l->sem));"
sound("sem_wait", SEM % 0, POST, "OK(sem_wait(&l->sem));", takers=MAY_BLOCK)
sound("sem_try", SEM % 0, POST, "UNTIL(sem_trywait(&l->sem) == 0);")
broken("sem_spare", SEM % 2, "OK(sem_wait(&l->sem));", "OK(sem_wait(&l->sem));")

BARRIER, ARRIVE = "OK(edo_barrier_new(&l->barrier, %s));", "OK(edo_barrier_wait(l->barrier));"
sound("barrier", BARRIER % 2, ARRIVE, ARRIVE)
broken("barrier_of_one", BARRIER % 1, ARRIVE, ARRIVE)
pattern("barrier_phases", BARRIER % "(size_t)parties", f"l->data = 1; {ARRIVE} {ARRIVE} l->data++;",
        f"{ARRIVE} use(l->data); {ARRIVE}")
pattern("barrier_missing", BARRIER % 2, f"{ARRIVE} RACES(l->data++);",
        f"{ARRIVE} RACES(use(l->data));")
sound("pbarrier", "pthread_barrier_init(&l->pbarrier, NULL, 2);",
      "pthread_barrier_wait(&l->pbarrier);", "pthread_barrier_wait(&l->pbarrier);",
      MAY_BLOCK, MAY_BLOCK)

GROUP = "OK(edo_waitgroup_new(&l->group)); OK(edo_waitgroup_add(l->group, %s));"
DONE, GROUP_WAIT = "OK(edo_waitgroup_done(l->group));", "OK(edo_waitgroup_wait(l->group));"
sound("waitgroup", GROUP % 1, DONE, GROUP_WAIT)
sound("waitgroup_not_last", GROUP % 2, DONE + "OPEN(1);", "AWAIT(1);" + DONE + GROUP_WAIT)
sound("waitgroup_select", GROUP % 1, DONE, "SELECT(0, edo_on_done(l->group));")
sound("waitgroup_count", GROUP % 1, DONE, "UNTIL(edo_waitgroup_count(l->group) == 0);")
broken("waitgroup_add", GROUP % 0, "OK(edo_waitgroup_add(l->group, 1));", DONE + GROUP_WAIT)
pattern("waitgroup_readers", GROUP % "(size_t)parties - 1", GROUP_WAIT + "l->data++;",
        "use(l->data);" + DONE)

ONCE, CALL_ONCE = "OK(edo_once_new(&l->once));", "OK(edo_once_call(l->once, initialise, l));"
sound("once", ONCE, CALL_ONCE + "OPEN(1);", "AWAIT(1);" + CALL_ONCE)
sound("once_finished", ONCE, CALL_ONCE, "UNTIL(edo_once_finished(l->once));")
broken("once_done_before", ONCE + CALL_ONCE, CALL_ONCE, CALL_ONCE)
pattern("once_table", ONCE, CALL_ONCE + "use(l->data);")
CALL_PONCE = "pthread_once(&l->ponce, do_nothing);"
sound("ponce", "", CALL_PONCE + "OPEN(1);", "AWAIT(1);" + CALL_PONCE)
broken("ponce_done_before", CALL_PONCE, CALL_PONCE, CALL_PONCE)

# ---- Channels ----

CHAN = "OK(edo_chan_new(&l->chan, sizeof(int), %s));"
OTHER_CHAN = "OK(edo_chan_new(&l->other_chan, sizeof(int), 1));"
SEND, RECV = "OK(edo_chan_send(l->chan, &(int){1}));", "OK(edo_chan_recv(l->chan, &(int){0}));"
CLOSE, SEES_END = "edo_chan_close(l->chan);", "CHECK(edo_chan_recv(l->chan, &(int){0}) == -EPIPE);"
for label, capacity in ("unbuffered", "0"), ("bounded", "2"), ("unbounded", "EDO_UNBOUNDED"):
    sound(f"chan_{label}", CHAN % capacity, SEND, RECV)
    sound(f"chan_{label}_try", CHAN % capacity, SEND,
          "UNTIL(edo_chan_try_recv(l->chan, &(int){0}) == 0);")
    sound(f"select_{label}", CHAN % capacity + OTHER_CHAN,
          "SELECT(1, edo_on_closed(l->other_chan), edo_on_send(l->chan, &(int){1}));",
          "SELECT(1, edo_on_recv(l->other_chan, &(int){0}), edo_on_recv(l->chan, &(int){0}));")
sound("chan_oneshot", "OK(edo_oneshot_new(&l->chan, sizeof(int)));", SEND, RECV)
sound("chan_rendezvous_back", CHAN % 0, RECV, SEND)
sound("chan_room", CHAN % 1 + SEND, RECV, SEND)
sound("chan_many", CHAN % 4, "OK(edo_chan_send_many(l->chan, (int[3]){0}, 3));",
      "OK(edo_chan_recv_many(l->chan, (int[4]){0}, 4));")
sound("chan_close", CHAN % 1, CLOSE, SEES_END)
sound("chan_closed", CHAN % 1, CLOSE, "UNTIL(edo_chan_closed(l->chan));")
sound("chan_wait_closed", CHAN % 1, CLOSE, "OK(edo_chan_wait_closed(l->chan));")
sound("chan_last_sender", CHAN % 1 + "l->sender = edo_chan_sender(l->chan);",
      "edo_sender_unref(l->sender);", SEES_END)
sound("chan_earlier_sender", CHAN % 1 + "l->sender = edo_sender_ref(edo_chan_sender(l->chan));",
      "edo_sender_unref(l->sender); OPEN(1);", "AWAIT(1); edo_sender_unref(l->sender);" + SEES_END)
broken("chan_earlier_item", CHAN % 2 + SEND, SEND, RECV)
broken("chan_spare_room", CHAN % 2 + SEND, RECV, SEND)
broken("chan_both_send", CHAN % "EDO_UNBOUNDED", SEND, SEND)
broken("chan_item_before_close", CHAN % 1 + SEND, CLOSE, RECV)
broken("chan_size", CHAN % 1, SEND, "CHECK(edo_chan_size(l->chan) == 1);")
broken("select_other_case", CHAN % 1 + OTHER_CHAN, SEND,
       "SELECT(0, edo_on_send(l->other_chan, &(int){1}), edo_on_recv(l->chan, &(int){0}));")
pattern("chan_as_lock", CHAN % 1, f"{SEND} l->data++; {RECV}")
pattern("chan_use_after_send", CHAN % 1, SEND + "RACES(l->data++);", RECV + "RACES(use(l->data));")

BROADCAST = ("OK(edo_broadcast_new(&l->broadcast, sizeof(int), 2, NULL));"
             "OK(edo_broadcast_subscribe(&l->subscriber, l->broadcast));")
PUBLISH = "OK(edo_broadcast_send(l->broadcast, &(int){1}));"
HEAR = "OK(edo_subscriber_recv(l->subscriber, &(int){0}));"
sound("broadcast", BROADCAST, PUBLISH, HEAR)
sound("broadcast_select", BROADCAST, PUBLISH,
      "SELECT(0, edo_on_broadcast(l->subscriber, &(int){0}));")
sound("broadcast_close", BROADCAST, "edo_broadcast_close(l->broadcast);",
      "CHECK(edo_subscriber_recv(l->subscriber, &(int){0}) == -EPIPE);")
broken("broadcast_earlier_item", BROADCAST + PUBLISH, PUBLISH, HEAR)

WATCH = ("OK(edo_watch_new(&l->watch, sizeof(int), &(int){0}, NULL));"
         "OK(edo_watch_subscribe(&l->watcher, l->watch));")
UPDATE, GET = "OK(edo_watch_send(l->watch, &(int){1}));", "OK(edo_watch_get(l->watch, &value));"
sound("watch", WATCH, UPDATE, "OK(edo_watcher_recv(l->watcher, &(int){0}));")
sound("watch_select", WATCH, UPDATE, "SELECT(0, edo_on_changed(l->watcher, &(int){0}));")
sound("watch_get", WATCH, UPDATE, f"int value; UNTIL(({{ {GET} value; }}));")
broken("watch_both_get", WATCH, "int value;" + GET, "int value;" + GET)

# ---- Wake-ups ----

NOTIFY = "OK(edo_notify_new(&l->notify));"
sound("notify_one", NOTIFY, "edo_notify_one(l->notify);", "OK(edo_notify_wait(l->notify));")
sound("notify_select", NOTIFY, "edo_notify_one(l->notify);",
      "SELECT(0, edo_on_notified(l->notify));")
sound("notify_all", NOTIFY + "l->data = (long)edo_notify_round(l->notify);",
      "edo_notify_all(l->notify);", "OK(edo_notify_wait_since(l->notify, (uint64_t)l->data));")
broken("notify_unheard", NOTIFY, "edo_notify_all(l->notify);",
       "EDO_TIMEOUT(EDO_MS(1)); CHECK(edo_notify_wait(l->notify) == -ETIME);")

TOKEN = "OK(edo_token_new(&l->token, NULL)); OK(edo_token_new(&l->child_token, l->token));"
CANCEL = "edo_token_cancel(l->token);"
sound("token", TOKEN, CANCEL, "OK(edo_token_wait(l->token));")
sound("token_child", TOKEN, CANCEL, "SELECT(0, edo_on_cancelled(l->child_token));")
sound("token_cancelled", TOKEN, CANCEL, "UNTIL(edo_token_cancelled(l->child_token));")
broken("token_parent", TOKEN, "edo_token_cancel(l->child_token);",
       "CHECK(!edo_token_cancelled(l->token));")
broken("token_cancelled_before", TOKEN + CANCEL, CANCEL, "OK(edo_token_wait(l->token));")

# Only from a parent to its child, and once.
for label, sees in (("wait", "CHECK(edo_sleep(EDO_SEC(30)) == -ECANCELED);"),
                    ("poll", "UNTIL(edo_cancelled());")):
    sound("abort_" + label, "", "AWAIT(1); edo_abort(peer->task);",
          f"OPEN(1); {sees} self->shield = edo_scope_shield(); self->aborted = true;",
          takers=ANY - {"THREAD"})

# ---- Through the kernel ----

PUT = 'OK(edo_write_all(l->writer, "x", 1, NULL));'
FETCH = "OK(edo_read(l->reader, &(char){0}, 1));"
for label, opens in (
        ("pipe", "OK(edo_pipe(&l->reader, &l->writer));"),
        ("unix", "OK(edo_unix_pair(&l->reader, &l->writer));"),
        ("tcp", 'OK(edo_tcp_listen(&l->listener, "127.0.0.1:0", NULL)); edo_address address;'
                "OK(edo_listener_local_address(l->listener, &address));"
                "OK(edo_tcp_connect_to(&l->writer, &address, 1, NULL));"
                "OK(edo_accept(&l->reader, l->listener));")):
    sound(f"stream_{label}", opens, PUT, FETCH, TASKS, TASKS, Hint.KERNEL)
    sound(f"stream_{label}_end", opens, "edo_stream_close(l->writer);", FETCH, TASKS, TASKS,
          Hint.KERNEL)
    broken(f"stream_{label}_earlier_byte", opens + PUT, PUT, FETCH, TASKS, TASKS)
    broken(f"stream_{label}_back", opens + PUT, FETCH, PUT, TASKS, TASKS)

PUT, FETCH = 'OK(write(l->fds[1], "x", 1));', "OK(read(l->fds[0], &(char){0}, 1));"
sound("fd_pipe", "OK(pipe(l->fds));", PUT, FETCH, takers=MAY_BLOCK)
sound("fd_socket", "OK(socketpair(AF_UNIX, SOCK_STREAM, 0, l->fds));", PUT, FETCH, takers=MAY_BLOCK)
sound("fd_event", "OK(l->fds[0] = eventfd(0, 0));", "OK(write(l->fds[0], &(uint64_t){1}, 8));",
      "OK(read(l->fds[0], &(uint64_t){0}, 8));", takers=MAY_BLOCK)
broken("fd_back", "OK(pipe(l->fds));" + PUT, FETCH, PUT)

# ---- Atomics ----

SETS = {f"store_{order}": (f"STORE(1, {order});", order != "relaxed")
        for order in ("relaxed", "release", "seq_cst")}
SETS |= {f"{how}_{order}": (f"UPDATE({how}, 1, {order});", order not in ("relaxed", "acquire"))
         for how, order in (("fetch_add", "relaxed"), ("exchange", "acquire"),
                            ("fetch_or", "release"), ("exchange", "acq_rel"))}
SETS |= {"swap": ("CHECK(SWAP(0, 1, release, relaxed));", True),
         "failed_swap": ("CHECK(!SWAP(5, 6, seq_cst, seq_cst)); STORE(1, relaxed);", False),
         "fence": ("FENCE(release); STORE(1, relaxed);", True),
         "full_fence": ("FENCE(seq_cst); UPDATE(fetch_add, 1, relaxed);", True),
         "late_fence": ("STORE(1, relaxed); atomic_thread_fence(memory_order_release);", False),
         "signal_fence": ("atomic_signal_fence(memory_order_seq_cst); STORE(1, relaxed);", False)}
SEES = {f"load_{order}": (f"UNTIL(LOAD({order}));", order != "relaxed")
        for order in ("relaxed", "consume", "acquire", "seq_cst")}
SEES |= {"swap": ("UNTIL(SWAP(1, 2, acquire, relaxed));", True),
         "failed_swap": ("UNTIL(LOAD(relaxed)); CHECK(!SWAP(5, 6, acquire, relaxed));", False),
         "update_release": ("UNTIL(LOAD(relaxed)); UPDATE(fetch_add, 1, release);", False),
         "fence": ("UNTIL(LOAD(relaxed)); FENCE(acquire);", True),
         "early_fence": ("atomic_thread_fence(memory_order_acquire); UNTIL(LOAD(relaxed));", False),
         "sequence": ("UNTIL(LOAD(relaxed)); UPDATE(fetch_add, 1, relaxed); LOAD(acquire);", True)}
for set_name, (sets, releases) in SETS.items():
    for see_name, (sees, acquires) in SEES.items():
        if releases or acquires:
            (sound if releases and acquires else broken)(
                f"atomic_{set_name}_{see_name}", "", sets, sees)
broken("atomic_relaxed", "", "STORE(1, relaxed);", "UNTIL(LOAD(relaxed));")
broken("sequence_ended", "", "STORE(1, release);",
       "STORE(2, relaxed); hint_sequence_ends(&l->flag); LOAD(acquire);", hints=Hint.SEQUENCES)
# Without the use(), clang 14 turns the exchange into a store, which ends the sequence.
sound("sequence_of_updates", "", "STORE(1, release);",
      "UNTIL(SWAP(1, 2, relaxed, relaxed)); use(UPDATE(exchange, 3, relaxed)); LOAD(acquire);")

lock_kinds("spinlock", "", "UNTIL(!UPDATE(exchange, 1, acquire));", "STORE(0, release);")
RELAXED_SECTION = "UNTIL(!UPDATE(exchange, 1, acquire)); %s STORE(0, relaxed);"
unshared_kinds("spinlock_relaxed", "", RELAXED_SECTION, RELAXED_SECTION)

COUNTED = "l->block = calloc(1, sizeof(long)); STORE(parties, relaxed);"
pattern("count_acq_rel", COUNTED,
        "use(*l->block); if (UPDATE(fetch_sub, 1, acq_rel) == 1) free(l->block);")
pattern("count_fence", COUNTED,
        "use(*l->block);"
        "if (UPDATE(fetch_sub, 1, release) == 1) { FENCE(acquire); free(l->block); }")
for order in "relaxed", "release":
    pattern("count_" + order, COUNTED,
            "RACES(use(*l->block));"
            f"if (UPDATE(fetch_sub, 1, {order}) == 1) RACES(free(l->block));")

# The functions that the kinds above call back.
CALLBACKS = """
static int initialise(void *link) {
    ((struct link *)link)->data = 1;
    return 0;
}

static void do_nothing(void) {
}
"""
