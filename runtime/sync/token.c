/* Cancellation tokens. A child holds a reference to its parent. The root's tree_lock covers the
 * shape of the whole tree, and each token's own lock its waiters, so that waiting on a child does
 * not contend with its siblings. Nothing recurses: a tree may be as deep as memory allows. */
#include "runtime/task/operation.h"
#include "runtime/util/alloc.h"

#include <edo/token.h>

struct edo_token {
    edo__refs refs;
    struct edo__lock lock, tree_lock;
    atomic_bool cancelled; /* written under both locks */
    edo_token *parent, *root;
    struct edo__list children; /* those that are not cancelled */
    struct edo__list sibling;
    struct edo__list waiters;
};

int edo_token_new(edo_token **out, edo_token *parent) {
    if (!out) return -EINVAL;
    edo_token *token = edo__alloc(sizeof *token);
    if (!token) return -ENOMEM;
    *token = (edo_token){
        .refs = 1, .parent = edo_token_ref(parent), .root = parent ? parent->root : token};
    edo__list_init(&token->children);
    edo__list_init(&token->waiters);
    if (parent) {
        edo__lock(&token->root->tree_lock);
        atomic_init(&token->cancelled, edo_token_cancelled(parent));
        if (!token->cancelled) edo__list_push(&parent->children, &token->sibling);
        edo__unlock(&token->root->tree_lock);
    }
    *out = token;
    return 0;
}

static void token_free(edo_token *token) {
    do {
        edo_token *parent = token->parent;
        assert(edo__list_empty(&token->children)); /* each would hold a reference */
        edo__lock(&token->root->tree_lock);
        if (edo__list_linked(&token->sibling)) edo__list_remove(&token->sibling);
        edo__unlock(&token->root->tree_lock);
        edo__free(token);
        token = parent;
    } while (token && edo__unref(&token->refs));
}

EDO__DEFINE_HANDLE(edo_token, token_free)

void edo_token_cancel(edo_token *token) {
    if (!token) return;
    EDO__WOKEN(woken);
    struct edo__list to_do = {&to_do, &to_do};
    struct edo__lock *tree_lock = &token->root->tree_lock;
    edo__lock_long(tree_lock);
    if (edo__list_linked(&token->sibling)) edo__list_remove(&token->sibling);
    edo__list_push(&to_do, &token->sibling);
    for (struct edo__list *link; (link = edo__list_pop(&to_do));) {
        edo_token *next = EDO__CONTAINER(link, edo_token, sibling);
        assert(next->root == token->root);
        assert(next == token || !edo_token_cancelled(next));
        edo__list_splice(&to_do, &next->children);
        edo__lock(&next->lock);
        /* Release: publishes what the canceller wrote. Pairs with edo_token_cancelled(). */
        atomic_store_explicit(&next->cancelled, true, memory_order_release);
        edo__claim_all_long(&next->lock, &next->waiters, 0, &woken);
        edo__unlock_long(&next->lock);
    }
    edo__unlock_long(tree_lock);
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
    return token ? EDO__PERFORM(cancel_waiter(token)) : -EINVAL;
}

edo_case edo_on_cancelled(edo_token *token) {
    return token ? edo__case(cancel_waiter(token)) : EDO__BAD_CASE;
}
