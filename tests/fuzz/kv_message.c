/* edo-kv's messages between nodes. The input is tried as a stream, and as one message's body. */
#include "examples/kv/message.h"
#include "tests/fuzz/wire.h"

static int receive(edo_view stream, struct buffer *body) {
    EDO_AUTO(edo_reader) reader = reader_of(stream, 1 + stream.size % 29);
    return message_receive(reader, body);
}

static void check(char *input, size_t size) {
    struct buffer body = {0}, sent = {0}, again = {0};
    int rc = receive((edo_view){input, size}, &body);
    REQUIRE(rc == 0 || rc == -EBADMSG || rc == -ENODATA);
    free(body.data);

    struct message message, received;
    if (!message_parse(&message, (edo_view){input, size})) return;
    message_put(&sent, &message);
    REQUIRE(receive(view_of(&sent), &body) == 0 && message_parse(&received, view_of(&body)));
    message_put(&again, &received);
    REQUIRE(same_bytes(view_of(&sent), view_of(&again)));
    REQUIRE(same_bytes(message.data, received.data) && same_name(&message.from, &received.from));
    free(body.data);

    size_t bit = edo_crc32c(0, input, size) % (8 * sent.size);
    sent.data[bit / 8] = (char)(sent.data[bit / 8] ^ 1 << bit % 8);
    REQUIRE(receive(view_of(&sent), &body) == -EBADMSG);
    free(sent.data);
    free(again.data);
}

int main(int argc, char **argv) {
    return drive_in_run(argc, argv, check);
}
