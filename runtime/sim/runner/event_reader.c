/* Reads each note of an event log, with the strings that follow it. */
#include "runtime/sim/runner/event_reader.h"

#include "runtime/sim/core/memory.h"

bool edo__event_reader_next(struct edo__event_reader *reader) {
    if (!edo__memfile_read(&reader->memfile, &reader->note, sizeof reader->note)) return false;
    const uint32_t *sizes = reader->note.sizes;
    size_t total = 0;
    for (size_t i = 0; i < EDO__NOTE_TEXTS; i++) total += sizes[i];
    EDO__MAKE_ROOM(reader->buffer, reader->capacity, total);
    for (size_t i = 0, offset = 0; i < EDO__NOTE_TEXTS; offset += sizes[i++])
        reader->texts[i] = sizes[i] ? reader->buffer + offset : NULL;
    return edo__memfile_read(&reader->memfile, reader->buffer, total);
}
