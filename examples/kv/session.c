/* One client's connection. Commands that came together go to the replica as one request, so they
 * keep their order and share a sync. */
#include "session.h"

#include "replica.h"
#include "resp.h"

enum {
    BATCH_COMMANDS = 1024,
    BATCH_SIZE = 1 << 20,
    BATCH_READS = MAX_MESSAGE_SIZE / MAX_STRING_SIZE / 2, /* so that their replies fit a message */
    /* Some clients read nothing until they have sent a whole pipeline. Beyond this they must. */
    MAX_UNSENT = 64 << 20,
};

struct session {
    edo_stream *stream;
    edo_reader *reader;
    edo_chan *inbox, *answers;
    struct resp_parser parser;
    struct buffer batch;
    size_t reads, writes; /* in the batch */
    struct buffer output;
    size_t sent;
};

static void free_answer(void *answer) {
    free(((struct answer *)answer)->reply.data);
}

/* Takes the data over, and adds a reply for each of its commands. */
static int ask(struct session *session, enum request_kind kind, struct buffer data,
               size_t commands) {
    struct event event = {edo_chan_ref(session->answers), kind, data};
    struct answer answer;
    int rc = edo_chan_send(session->inbox, &event);
    if (rc < 0) {
        edo_chan_unref(event.answer_to);
        free(data.data);
        return rc;
    }
    rc = edo_chan_recv(session->answers, &answer);
    if (rc < 0) return rc;
    put_bytes(&session->output, view_of(&answer.reply));
    free_answer(&answer);

    const char *error = "TRYAGAIN no leader with a majority was reached, and nothing was done";
    if (kind == ADD_MEMBER || kind == REMOVE_MEMBER)
        error = "TRYAGAIN nothing was done: this needs a leader, a majority that is up, and a new "
                "node that was started with --join and has caught up";
    if (answer.outcome == UNKNOWN)
        error =
            "UNKNOWN no answer came from the leader, and the command may or may not take effect";
    while (answer.outcome != DONE && commands-- > 0) resp_error(&session->output, error);
    return 0;
}

static int submit(struct session *session) {
    size_t commands = session->reads + session->writes;
    enum request_kind kind = session->writes > 0 ? WRITE : READ;
    struct buffer batch = session->batch;
    session->batch = (struct buffer){0};
    session->reads = session->writes = 0;
    return commands > 0 ? ask(session, kind, batch, commands) : 0;
}

/* The commands that are not the store's. -ESHUTDOWN ends the connection. */
static int execute_here(struct session *session, edo_view name, struct cursor words) {
    struct buffer *reply = &session->output;
    edo_view word[3];
    size_t count = 0;
    while (count < 3 && words.rest.size > 0) word[count++] = take_field(&words);

    if (is_word(name, "info")) return ask(session, INFO, (struct buffer){0}, 1);
    if (is_word(name, "member")) {
        if (count == 2 && (is_word(word[0], "add") || is_word(word[0], "remove")))
            return ask(session, is_word(word[0], "add") ? ADD_MEMBER : REMOVE_MEMBER,
                       copy_of(word[1]), 1);
        resp_error(reply, "ERR expected MEMBER ADD HOST:PORT or MEMBER REMOVE HOST:PORT");
    } else if (is_word(name, "ping") && count == 0) {
        resp_status(reply, "PONG");
    } else if (is_word(name, "ping") || is_word(name, "echo")) {
        count == 1 ? resp_string(reply, word[0])
                   : resp_error_about(reply, "ERR wrong number of arguments for", name);
    } else if (is_word(name, "config") && count == 2 && is_word(word[0], "get")) {
        resp_array(reply, 2); /* redis-benchmark asks how the server saves */
        resp_string(reply, word[1]);
        resp_string(reply, text_view(is_word(word[1], "appendonly") ? "yes" : ""));
    } else if (is_word(name, "config")) {
        resp_error(reply, "ERR expected CONFIG GET NAME; settings are flags of edo-kv");
    } else if (is_word(name, "quit")) {
        resp_status(reply, "OK");
        return -ESHUTDOWN;
    } else {
        resp_error_about(reply, "ERR unknown command", name);
    }
    return 0;
}

static int execute(struct session *session, edo_view command) {
    if (command.size == 0) return 0;
    struct cursor words = {command, false};
    edo_view name = take_field(&words);
    enum store_access access = store_access_of(name);
    if (access == NOT_FOR_THE_STORE) {
        int rc = submit(session);
        return rc < 0 ? rc : execute_here(session, name, words);
    }
    put_field(&session->batch, command);
    ++*(access == READS ? &session->reads : &session->writes);
    bool full = session->reads == BATCH_READS || session->writes == BATCH_COMMANDS ||
                session->batch.size >= BATCH_SIZE;
    return full ? submit(session) : 0;
}

static size_t unsent(const struct session *session) {
    return session->output.size - session->sent;
}

static int answer_what_has_come(struct session *session) {
    int rc = 0;
    do {
        rc = resp_next(&session->parser, session->reader);
        if (rc == 0) rc = -ENODATA;
        if (rc == 1) rc = execute(session, view_of(&session->parser.command));
    } while (rc == 0 && edo_reader_buffered(session->reader) > 0 && unsent(session) < MAX_UNSENT);
    int submitted = submit(session);
    if (submitted < 0) return submitted;
    return rc == -EAGAIN ? 0 : rc;
}

/* Sends replies until there is input that may be taken. */
static int wait_for_input(struct session *session) {
    struct buffer *output = &session->output;
    while (unsent(session) > 0) {
        ssize_t sent =
            edo_try_write(session->stream, output->data + session->sent, unsent(session));
        if (sent < 0 && sent != -EAGAIN) return (int)sent;
        session->sent += (size_t)MAX(sent, 0);
        if (unsent(session) == 0) break;
        if (session->sent > unsent(session)) {
            memmove(output->data, output->data + session->sent, unsent(session));
            output->size -= session->sent;
            session->sent = 0;
        }
        edo_case cases[] = {edo_on_writable(session->stream), edo_on_input(session->reader)};
        int ready = edo_select_biased(cases, unsent(session) < MAX_UNSENT ? 2 : 1);
        if (ready != 0) return MIN(ready, 0);
    }
    clear(output);
    session->sent = 0;
    /* A waiting read is one trip to the kernel, where a select and a try make three. */
    if (edo_reader_buffered(session->reader) == 0) {
        int rc = edo_reader_peek(session->reader, &(edo_view){0}, 1);
        return MIN(rc, 0);
    }
    edo_case input = edo_on_input(session->reader);
    return edo_select(&input, 1);
}

/* Closing with input unread would reset the connection, and could lose the last replies. */
static void take_leave(struct session *session) {
    if (unsent(session) == 0 || edo_write_all(session->stream, session->output.data + session->sent,
                                              unsent(session), NULL) < 0)
        return;
    edo_stream_shutdown(session->stream);
    EDO_TIMEOUT(EDO_SEC(1));
    for (char rest[4096]; edo_read(session->stream, rest, sizeof rest) > 0;) continue;
}

int session_run(edo_stream *stream, edo_reader *reader, edo_chan *inbox) {
    EDO_AUTO(edo_chan) answers = NULL;
    int rc = edo_chan_new(&answers, sizeof(struct answer), 1);
    if (rc < 0) return rc;
    edo_chan_set_destructor(answers, free_answer);
    struct session session = {stream, reader, inbox, answers, .sent = 0};
    while (rc == 0) {
        rc = answer_what_has_come(&session);
        if (rc == 0) rc = wait_for_input(&session);
    }
    if (session.parser.error) resp_error(&session.output, session.parser.error);
    take_leave(&session);
    free(session.parser.command.data);
    free(session.output.data);
    return rc;
}
