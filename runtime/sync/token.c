/* Cancellation tokens. Each token's lock covers its waiters and its list of children, and a
 * parent's is taken before its child's. A token that has lost its last reference stays while it has
 * children, to pass a cancel on. Nothing recurses: a tree may be as deep as memory allows. */
#include "runtime/task/operation.h"
#include "runtime/util/alloc.h"

#include <edo/token.h>

struct edo_token {
    edo__refs refs;
    struct edo__lock lock;
    atomic_bool cancelled; /* written under the lock */
    bool has_had_children, released;
    edo_token *parent; /* NULL too if that was cancelled first */
    struct edo__list children, sibling;
    struct edo__list waiters;
};

int edo_token_new(edo_token **out, edo_token *parent) {
    if (!out) return -EINVAL;
    edo_token *token = edo__alloc(sizeof *token);
    if (!token) return -ENOMEM;
    *token = (edo_token){.refs = 1};
    edo__list_init(&token->children);
    edo__list_init(&token->waiters);
    if (parent) {
        edo__lock(&parent->lock);
        assert(!parent->released);
        if (edo_token_cancelled(parent)) {
            atomic_init(&token->cancelled, true);
        } else {
            token->parent = parent;
            parent->has_had_children = true;
            edo__list_push(&parent->children, &token->sibling);
        }
        edo__unlock(&parent->lock);
    }
    *out = token;
    return 0;
}

/* Unlocks. True if the token is the caller's to free. */
static bool unlock_and_judge(edo_token *token) {
    bool needless = token->released && edo__list_empty(&token->children);
    edo__unlock(&token->lock);
    return needless;
}

static void token_release(edo_token *token) {
    /* Whoever has seen the cancel may release the token while the canceller still holds its lock.
     * Acquire: pairs with that unlock. */
    if (token->has_had_children || atomic_load_explicit(&token->lock.held, memory_order_acquire)) {
        edo__lock(&token->lock);
        token->released = true;
        if (!unlock_and_judge(token)) return;
    }
    for (bool needless = true; needless;) {
        edo_token *parent = token->parent;
        if (parent) {
            edo__lock(&parent->lock);
            edo__list_remove(&token->sibling);
        }
        needless = parent && unlock_and_judge(parent);
        edo__free(token);
        token = parent;
    }
}

EDO__DEFINE_HANDLE(edo_token, token_release)

/* Locks and cancels one token. Returns the link of the first child that needs the same, or the
 * list's head. A token that was cancelled has none, since its canceller held the lock to the end.
 */
static struct edo__list *lock_and_cancel(edo_token *token, struct edo__list *woken) {
    edo__lock(&token->lock);
    if (edo_token_cancelled(token)) return &token->children;
    /* Release: publishes what the canceller wrote. Pairs with edo_token_cancelled(). */
    atomic_store_explicit(&token->cancelled, true, memory_order_release);
    edo__claim_all_long(&token->lock, &token->waiters, 0, woken);
    if (!edo__list_empty(&token->children)) edo__begin_long_hold(&token->lock);
    return token->children.next;
}

/* Depth first, with the locks of the whole path held. */
void edo_token_cancel(edo_token *token) {
    if (!token) return;
    EDO__WOKEN(woken);
    edo_token *at = token;
    for (struct edo__list *next = lock_and_cancel(at, &woken);;) {
        if (next != &at->children) {
            assert(EDO__CONTAINER(next, edo_token, sibling)->parent == at);
            at = EDO__CONTAINER(next, edo_token, sibling);
            next = lock_and_cancel(at, &woken);
            continue;
        }
        edo__unlock_long(&at->lock);
        if (at == token) break;
        next = at->sibling.next; /* the parent's lock keeps it from being freed */
        at = at->parent;
    }
    edo__wake_all(&woken);
}

bool edo_token_cancelled(const edo_token *token) {
    return token && atomic_load_explicit(&token->cancelled, memory_order_acquire);
}

static bool is_cancelled(const struct edo__waiter *waiter) {
    return edo_token_cancelled(waiter->object);
}

static struct edo__waiter cancel_waiter(edo_token *token) {
    static const struct edo__wait_ops ops = {"a token to be cancelled",
                                             .attempt = edo__attempt_if_ready,
                                             .ready = is_cancelled, .only_waits = true};
    return EDO__WAITER(&ops, token, waiters);
}

int edo_token_wait(edo_token *token) {
    if (!token) return -EINVAL;
    return edo_token_cancelled(token) ? edo__enter(edo__self())
                                      : EDO__PERFORM(cancel_waiter(token));
}

edo_case edo_on_cancelled(edo_token *token) {
    return token ? edo__case(cancel_waiter(token)) : EDO__BAD_CASE;
}
