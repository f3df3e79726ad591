/* One client's connection. */
#ifndef KV_SESSION_H
#define KV_SESSION_H

#include <edo/edo.h>

/* Answers the commands that the reader gives, in order, until the client leaves or breaks the
 * protocol. Borrows all three. */
int session_run(edo_stream *stream, edo_reader *reader, edo_chan *inbox);

#endif
