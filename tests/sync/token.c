/* Cancellation tokens, by example. */
#include "tests/support/tasks.h"

BODY(await_token, edo_token_wait(it))

TEST(token_calls_refuse_bad_arguments) {
    NEW(edo_token, token, NULL);
    CHECK_EQ(edo_token_new(NULL, token), -EINVAL);
    CHECK_EQ(edo_token_wait(NULL), -EINVAL);
    CHECK_BAD_CASE(edo_on_cancelled(NULL));
    CHECK(!edo_token_cancelled(NULL));
    edo_token_cancel(NULL);
    CHECK_COUNTED(edo_token, token);
}

TEST(a_cancel_reaches_descendants_and_nobody_else) {
    NEW(edo_token, root, NULL);
    NEW(edo_token, child, root);
    NEW(edo_token, sibling, root);
    NEW(edo_token, grandchild, child);
    edo_task *waiter = start_waiting(await_token, grandchild);
    edo_token_cancel(child);
    edo_token_cancel(child);
    CHECK_OK(finish(waiter));
    CHECK(!edo_token_cancelled(root) && !edo_token_cancelled(sibling));
    NEW(edo_token, latecomer, grandchild);
    CHECK_OK(edo_token_wait(latecomer));
}

TEST(a_cancel_passes_down_a_long_chain_of_released_tokens, .seeds = 2) {
    NEW(edo_token, root, NULL);
    EDO_AUTO(edo_token) leaf = edo_token_ref(root);
    for (int depth = 0; depth < 50000; depth++) {
        EDO_AUTO(edo_token) parent = leaf;
        CHECK_OK(edo_token_new(&leaf, parent));
    }
    CHECK(!edo_token_cancelled(leaf));
    edo_token_cancel(root);
    CHECK(edo_token_cancelled(leaf));
}

/* Two tasks grow and prune the same tree, and cancel a branch of it, while its root is cancelled.
 */
static int churn(void *branch) {
    for (bool last = false; !last;) {
        last = edo_token_cancelled(branch);
        NEW(edo_token, child, branch);
        NEW(edo_token, grandchild, child);
        NEW(edo_token, leaf, grandchild);
        edo_token_unref(EDO_STEAL(grandchild));
        CHECK(!last || edo_token_cancelled(leaf));
        edo_token_cancel(child);
        CHECK(edo_token_cancelled(leaf));
        edo_token_unref(EDO_STEAL(child));
        edo_yield();
    }
    return 0;
}

TEST(a_cancel_returns_with_all_descendants_cancelled_while_the_tree_changes) {
    for (int round = 0; round < (SIMULATED ? 3 : 200); round++) {
        NEW(edo_token, root, NULL);
        NEW(edo_token, branch, root);
        edo_task *tasks[] = {start_as(MIGRANT, churn, branch), start_as(TASK, churn, branch)};
        NEW(edo_token, last, root);
        for (int i = 0; i < round; i++) edo_yield();
        edo_token_cancel(root);
        CHECK(edo_token_cancelled(branch) && edo_token_cancelled(last));
        for (size_t i = 0; i < COUNT(tasks); i++) CHECK_OK(finish(tasks[i]));
    }
}

TEST(a_cancel_passes_over_cancelled_children_to_their_siblings) {
    NEW(edo_token, root, NULL);
    NEW(edo_token, first, root);
    NEW(edo_token, below_first, first);
    NEW(edo_token, second, root);
    NEW(edo_token, below_second, second);
    NEW(edo_token, third, root);
    edo_token_cancel(first);
    edo_token_cancel(root);
    CHECK(edo_token_cancelled(below_second) && edo_token_cancelled(third));
}
