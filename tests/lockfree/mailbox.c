/* The mailbox, with senders and takers that overlap. */
#include "runtime/real/mailbox.h"

#include "tests/lockfree/host.h"

enum { MAX_SENDERS = 3, MAX_LETTERS = 6 };

static struct letter {
    struct edo__mailbox_node node;
    int number, takes;
} letters[MAX_SENDERS][MAX_LETTERS];

static struct edo__mailbox mailbox;
static int letter_count;

static void *send_letters(void *arg) {
    struct letter *own = arg;
    for (int i = 0; i < letter_count; i++) {
        own[i].number = i + 1;
        edo__mailbox_put(&mailbox, &own[i].node);
    }
    return NULL;
}

static void *take_letters(void *arg) {
    int last[MAX_SENDERS] = {0};
    for (struct edo__mailbox_node *node = edo__mailbox_take(&mailbox); node; node = node->next) {
        struct letter *letter = EDO__CONTAINER(node, struct letter, node);
        size_t sender = (size_t)((char *)letter - (char *)letters) / sizeof letters[0];
        CHECK(letter->number > last[sender]);
        CHECK_EQ(letter->takes++, 0);
        last[sender] = letter->number;
    }
    return NULL;
}

static void take_the_rest(int senders) {
    take_letters(NULL);
    for (int i = 0; i < senders; i++) {
        for (int j = 0; j < letter_count; j++) CHECK_EQ(letters[i][j].takes, 1);
    }
}

/* The second taker is a worker that takes over a stalled peer's new tasks. */
GUEST_TEST(each_letter_in_a_mailbox_is_taken_once_and_in_order, .seeds = 20) {
    letter_count = MAX_LETTERS;
    pthread_t threads[MAX_SENDERS + 1];
    for (int i = 0; i < MAX_SENDERS; i++) threads[i] = start_thread(send_letters, letters[i]);
    threads[MAX_SENDERS] = start_thread(take_letters, NULL);
    for (int i = 0; i < MAX_LETTERS; i++) take_letters(NULL);
    for (size_t i = 0; i < COUNT(threads); i++) join_thread(threads[i]);
    take_the_rest(MAX_SENDERS);
}

GUEST_TEST(no_schedule_of_two_puts_and_a_take_loses_a_letter, .exhaustive = true) {
    letter_count = 1;
    pthread_t sender = start_thread(send_letters, letters[0]);
    send_letters(letters[1]);
    take_letters(NULL);
    join_thread(sender);
    take_the_rest(2);
}
