/* Keepalive and the user timeout, after Linux's tcp_timer.c.
 *
 * While a probe would be answered, none is sent and no event is scheduled: catch_up computes later
 * when the last one would have been. So a healthy connection costs nothing and cannot hide a
 * deadlock. The timer runs only for a connection that is cut off or blocked, until it heals or
 * times out. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/net/tcp.h"

struct edo__tcp_timer {
    struct edo__tcp_end *end;
    struct edo__event event;

    /* These two are as of the last review. */
    edo_instant cut_off_since; /* 0 while the peer can answer */
    edo_instant waiting_since; /* 0 unless bytes are unacknowledged or the window is full */
    bool unacknowledged;       /* its bytes have arrived, but the link back is cut */

    edo_instant last_heard, probe_at;
    int probes; /* unanswered so far */
};

static bool both_ways_open(const struct edo__tcp_end *end) {
    return edo__wire_open(end) && edo__wire_open(end->peer);
}

/* ---- Keepalive ---- */

static void restart_idle(struct edo__tcp_timer *timer, edo_instant at) {
    timer->last_heard = at;
    timer->probes = 0;
    timer->probe_at = edo__add_saturating(at, EDO_SEC(timer->end->settings.idle));
}

/* Whether the connection is to end at probe_at, in place of another probe. */
static bool is_out_of_probes(const struct edo__tcp_timer *timer) {
    const struct edo__socket_settings *settings = &timer->end->settings;
    if (!settings->user_timeout) return timer->probes >= settings->probes;
    return timer->probes > 0 &&
           timer->probe_at - timer->last_heard >= EDO_MS(settings->user_timeout);
}

/* Accounts for the probes that were answered since the last review. */
static void catch_up(struct edo__tcp_timer *timer) {
    if (timer->cut_off_since || timer->probe_at > edo__world.now || is_out_of_probes(timer)) return;
    assert(timer->end->settings.idle > 0);
    edo_duration late = edo__world.now - timer->probe_at;
    restart_idle(timer, edo__world.now - late % EDO_SEC(timer->end->settings.idle));
}

/* ---- The timer ---- */

static edo_instant next_expiry(const struct edo__tcp_timer *timer) {
    const struct edo__tcp_end *end = timer->end;
    if (end->state != EDO__TCP_ESTABLISHED) return EDO_FOREVER;
    if (timer->waiting_since) { /* keepalive is only for idle connections */
        if (end->settings.user_timeout)
            return edo__add_saturating(timer->waiting_since, EDO_MS(end->settings.user_timeout));
        if (!timer->cut_off_since) return EDO_FOREVER;
        return edo__add_saturating(EDO__MAX(timer->waiting_since, timer->cut_off_since),
                                   EDO__RETRANSMIT_TIMEOUT);
    }
    if (!end->settings.keepalive || (end->sent_fin && end->got_fin)) return EDO_FOREVER;
    return timer->cut_off_since || is_out_of_probes(timer) ? timer->probe_at : EDO_FOREVER;
}

static edo_instant since(edo_instant so_far, bool holds) {
    return !holds ? 0 : so_far ? so_far : edo__world.now;
}

static void review(struct edo__tcp_timer *timer, enum edo__timer_cause cause) {
    const struct edo__tcp_end *end = timer->end;
    assert(end->timer == timer);
    catch_up(timer);
    bool answered = both_ways_open(end) && end->peer->state != EDO__TCP_CLOSED;
    timer->cut_off_since = since(timer->cut_off_since, !answered);
    bool progress = answered && (cause == EDO__SEGMENT_DELIVERED || cause == EDO__PEER_READ);
    if (cause == EDO__SEGMENT_RECEIVED ||
        (answered && (cause == EDO__SEGMENT_DELIVERED || timer->waiting_since)))
        restart_idle(timer, edo__world.now);
    timer->unacknowledged = !answered && (timer->unacknowledged || cause == EDO__SEGMENT_DELIVERED);
    bool waiting = timer->unacknowledged || end->sent_to_closed || end->stalled || end->unsent > 0;
    timer->waiting_since = since(progress ? 0 : timer->waiting_since, waiting);
    edo__event_at(&timer->event, next_expiry(timer));
}

static void expire(struct edo__event *event) {
    struct edo__tcp_timer *timer = EDO__CONTAINER(event, struct edo__tcp_timer, event);
    struct edo__tcp_end *end = timer->end;
    assert(end->state == EDO__TCP_ESTABLISHED);
    if (timer->waiting_since || is_out_of_probes(timer)) {
        edo__end_time_out(end);
        return;
    }
    assert(end->settings.keepalive);
    assert(timer->cut_off_since != 0);
    timer->probes++;
    timer->probe_at = edo__add_saturating(edo__world.now, EDO_SEC(end->settings.interval));
    /* The peer has forgotten the connection, and answers with a reset. */
    if (both_ways_open(end) && !end->first) edo__wire_send(end, EDO__PROBE, 0);
    review(timer, EDO__END_CHANGED);
}

/* ---- Calls from the rest of TCP ---- */

void edo__tcp_timer_review(struct edo__tcp_end *end, enum edo__timer_cause cause) {
    review(end->timer, cause);
}

void edo__tcp_timer_stop(struct edo__tcp_end *end) {
    if (!end->timer) return;
    edo__event_cancel(&end->timer->event);
    edo__sim_free(EDO_STEAL(end->timer));
}

void edo__tcp_timer_configure(struct edo__tcp_end *end, const struct edo__socket_settings *old) {
    const struct edo__socket_settings *settings = &end->settings;
    if (!settings->keepalive && !settings->user_timeout) {
        edo__tcp_timer_stop(end);
        return;
    }
    bool restart =
        !end->timer || old->keepalive != settings->keepalive || old->idle != settings->idle;
    if (!end->timer) {
        end->timer = edo__sim_new(sizeof *end->timer);
        *end->timer = (struct edo__tcp_timer){.end = end, .event.fire = expire};
        edo__wire_watch(end);
    }
    if (restart) restart_idle(end->timer, edo__world.now);
    review(end->timer, EDO__END_CHANGED);
}
