/* A transcript is a table of the libraries, and then entries, each followed by its text, frames and
 * bytes. Both runs must have the same addresses unless the second is perturbed, so nothing here
 * allocates. */
#include "runtime/sim/core/transcript.h"

#include "libc-hooks/hooks.h"
#include "runtime/debug/unwind.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memfile.h"
#include "runtime/sim/core/node.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The rest of a longer run is left out. */
enum { MOST_BYTES = 1 << 30 };
enum { SHOWN_BEFORE = 8, SHOWN = 32, QUOTE_SIZE = 3 * SHOWN + 3 };

struct entry {
    enum kind { NONE, DRAW, TRANSFER, LOG } kind;
    uint16_t text_size, frame_count;
    uint64_t size;
};

/* In the loader's order, which is the same in both runs. */
struct libraries {
    size_t count;
    struct library {
        uintptr_t base, start, end;
    } all[1024];
};

/* An entry of the first run's. */
struct original {
    struct entry entry;
    struct edo__witness witness;
    off_t bytes_at;
};

static struct edo__memfile memfile;
static struct edo__unwinder unwinder;
static struct libraries first_libraries, own_libraries;

static struct {
    off_t offset; /* of the next entry */
    struct original next;
    struct edo__divergence found;
} transcript;

static bool compares(void) {
    assert(edo__world.plan->transcript > 0);
    return edo__world.plan->mode == EDO__SECOND_RUN;
}

/* ---- Where a task is ---- */

/* From the program's innermost frame. A tail call may have left it none but its function. */
static void take_frames(struct edo__witness *witness, const struct edo__sim_task *sim_task) {
    static struct edo__backtrace stack;
    const edo_task *task = sim_task->domain_member.task;
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks); /* libgcc may take a lock */
    if (sim_task == edo__world.sim_task) {
        struct edo__registers registers;
        edo__registers_of_self(&registers);
        edo__unwind(&unwinder, &registers, task->fiber.stack, &stack);
    } else {
        edo__unwind_context(&unwinder, task->fiber.sp, task->fiber.stack, &stack);
    }
    edo__hooks = hooks;
    const char *frames[EDO__BACKTRACE_DEPTH];
    memcpy((void *)frames, stack.frames, stack.count * sizeof *frames);
    size_t first = 0;
    while (first < stack.count && !edo__is_program_code(frames[first])) first++;
    if (first == stack.count) {
        first = 0;
        frames[0] = (const char *)task->fn;
        stack.count = 1;
    }
    witness->frame_count = EDO__MIN(stack.count - first, EDO__COUNT(witness->frames));
    memcpy((void *)witness->frames, (const void *)(frames + first),
           witness->frame_count * sizeof *frames);
}

/* As in `task 2 "main" on node a, in pwrite at 0.100000000 s, wrote to /log`. */
static void observe(struct edo__witness *witness, const struct edo__sim_task *sim_task,
                    const char *what) {
    char label[EDO__QUOTED_LABEL_SIZE];
    witness->frame_count = 0;
    if (!sim_task) {
        (void)snprintf(witness->text, sizeof witness->text, "the simulator %s", what);
        return;
    }
    const edo_task *task = sim_task->domain_member.task;
    const char *call = sim_task->call ? sim_task->call->name : NULL;
    (void)snprintf(witness->text, sizeof witness->text, "%s on node %s %s%s%s",
                   edo__quoted_label(task->id, task->name, label), sim_task->node->name, what,
                   call ? " in " : "", call ? call : "");
    if (sim_task->has_stack) take_frames(witness, sim_task);
}

static void observe_draw(struct edo__witness *witness) {
    const struct edo__sim_task *last = edo__sim_task_find(edo__world.last_task);
    if (edo__world.sim_task) {
        observe(witness, edo__world.sim_task, "made the draw");
    } else if (last) {
        observe(witness, last, "had run last, and stood");
    } else {
        witness->frame_count = 0;
        (void)snprintf(witness->text, sizeof witness->text,
                       "task %" PRIu64 " had run last, and had ended", edo__world.last_task);
    }
}

static int add_library(struct dl_phdr_info *info, size_t size, void *arg) {
    struct libraries *libraries = arg;
    struct library *library = &libraries->all[libraries->count++];
    *library = (struct library){info->dlpi_addr, UINTPTR_MAX, 0};
    for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
         each++) {
        if (each->p_type != PT_LOAD) continue;
        library->start = EDO__MIN(library->start, library->base + each->p_vaddr);
        library->end = EDO__MAX(library->end, library->base + each->p_vaddr + each->p_memsz);
    }
    return libraries->count == EDO__COUNT(libraries->all);
}

static void list_own_libraries(void) {
    own_libraries.count = 0;
    dl_iterate_phdr(add_library, &own_libraries);
}

/* Gives a witness of the first run the addresses that the same code has in this one. */
static void relocate(struct edo__witness *witness) {
    list_own_libraries();
    size_t count = EDO__MIN(first_libraries.count, own_libraries.count);
    for (size_t i = 0; i < witness->frame_count; i++) {
        const struct library *first = first_libraries.all;
        uintptr_t address = (uintptr_t)witness->frames[i];
        size_t k = 0;
        while (k < count && (address < first[k].start || address >= first[k].end)) k++;
        if (k == count)
            witness->frame_count = i;
        else
            witness->frames[i] += (ptrdiff_t)(own_libraries.all[k].base - first[k].base);
    }
}

/* ---- Writing and reading ---- */

static void write_entry(enum kind kind, const struct edo__witness *witness,
                        const struct iovec *parts, size_t count, size_t size) {
    struct entry entry = {kind, (uint16_t)(strlen(witness->text) + 1),
                          (uint16_t)witness->frame_count, size};
    size_t frames_size = witness->frame_count * sizeof *witness->frames;
    transcript.offset += (off_t)(sizeof entry + entry.text_size + frames_size + size);
    if (transcript.offset > MOST_BYTES) return;
    edo__memfile_write(&memfile, &entry, sizeof entry);
    edo__memfile_write(&memfile, witness->text, entry.text_size);
    edo__memfile_write(&memfile, (const void *)witness->frames, frames_size);
    for (size_t i = 0; i < count; i++)
        edo__memfile_write(&memfile, parts[i].iov_base, parts[i].iov_len);
}

static bool read_at(void *to, size_t size, off_t offset) {
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    bool whole = pread(edo__world.plan->transcript, to, size, offset) == (ssize_t)size;
    edo__hooks = hooks;
    return whole;
}

static bool read_on(void *to, size_t size) {
    transcript.offset += (off_t)size;
    return read_at(to, size, transcript.offset - (off_t)size);
}

static void advance(void) {
    struct original *next = &transcript.next;
    struct entry *entry = &next->entry;
    if (!read_on(entry, sizeof *entry)) *entry = (struct entry){.kind = NONE};
    assert(entry->text_size <= sizeof next->witness.text);
    assert(entry->frame_count <= EDO__COUNT(next->witness.frames));
    if (!read_on(next->witness.text, entry->text_size) ||
        !read_on((void *)next->witness.frames, entry->frame_count * sizeof(void *)))
        entry->kind = NONE;
    next->witness.frame_count = entry->frame_count;
    next->bytes_at = transcript.offset;
    transcript.offset += (off_t)entry->size;
}

void edo__transcript_begin(void) {
    memset(&transcript, 0, sizeof transcript);
    edo__memfile_begin(&memfile, edo__world.plan->transcript);
    memfile.offset = transcript.offset = sizeof own_libraries;
    if (!compares()) return;
    read_at(&first_libraries, sizeof first_libraries, 0);
    advance();
}

void edo__transcript_end(void) {
    if (compares()) return;
    edo__memfile_flush(&memfile);
    edo__memfile_begin(&memfile, edo__world.plan->transcript);
    list_own_libraries();
    edo__memfile_write(&memfile, &own_libraries, sizeof own_libraries);
    edo__memfile_flush(&memfile);
}

/* ---- Comparing ---- */

/* Where to note a difference of this kind, or NULL if an earlier one has been noted. */
static struct edo__difference *first_difference(enum kind kind) {
    assert(kind == TRANSFER || kind == LOG);
    struct edo__difference *difference = &transcript.found.differences[kind == LOG];
    if (*difference->witness.text) return NULL;
    difference->elapsed = edo__world.now - EDO_SIM_BOOT;
    return difference;
}

/* Copies up to `size` bytes, from `offset` on, and gives how many. */
static size_t gather(unsigned char *to, size_t size, const struct iovec *parts, size_t count,
                     size_t offset) {
    size_t done = 0;
    for (size_t i = 0; i < count && done < size; i++) {
        size_t skipped = EDO__MIN(offset, parts[i].iov_len);
        size_t piece = EDO__MIN(parts[i].iov_len - skipped, size - done);
        if (piece > 0) memcpy(to + done, (const char *)parts[i].iov_base + skipped, piece);
        offset -= skipped;
        done += piece;
    }
    return done;
}

static size_t count_equal(const struct iovec *parts, size_t count) {
    static unsigned char first[4096], second[sizeof first];
    const struct original *original = &transcript.next;
    for (size_t offset = 0;;) {
        size_t size = EDO__MIN(sizeof first, original->entry.size - offset);
        size = gather(second, size, parts, count, offset);
        if (size == 0 || !read_at(first, size, original->bytes_at + (off_t)offset)) return offset;
        for (size_t i = 0; i < size; i++, offset++) {
            if (first[i] != second[i]) return offset;
        }
    }
}

static bool is_text(const unsigned char *bytes, size_t size) {
    while (size > 0 && ((*bytes >= ' ' && *bytes <= '~') || *bytes == '\n' || *bytes == '\r'))
        bytes++, size--;
    return size == 0;
}

static const char *quote(char text[QUOTE_SIZE], const unsigned char *bytes, size_t size,
                         bool as_text) {
    assert(size <= SHOWN);
    char *end = stpcpy(text, as_text ? "\"" : "");
    for (size_t i = 0; i < size; i++) {
        if (!as_text)
            end += sprintf(end, i ? " %02x" : "%02x", bytes[i]);
        else if (bytes[i] < ' ')
            end = stpcpy(end, bytes[i] == '\n' ? "\\n" : "\\r");
        else
            *end++ = (char)bytes[i];
    }
    stpcpy(end, as_text ? "\"" : "");
    return text;
}

static void compare_bytes(enum kind kind, const struct edo__witness *own, const struct iovec *parts,
                          size_t count, size_t size) {
    const struct original *original = &transcript.next;
    struct edo__difference *difference = first_difference(kind);
    size_t equal = difference ? count_equal(parts, count) : 0;
    if (!difference || (equal == size && size == original->entry.size)) return;
    unsigned char first[SHOWN] = {0}, second[SHOWN];
    size_t from = equal - EDO__MIN(equal, SHOWN_BEFORE);
    size_t of_first = EDO__MIN(SHOWN, original->entry.size - from);
    size_t of_second = gather(second, SHOWN, parts, count, from);
    read_at(first, of_first, original->bytes_at + (off_t)from);
    bool as_text = is_text(first, of_first) && is_text(second, of_second);
    difference->witness = *own;
    (void)snprintf(difference->how, sizeof difference->how,
                   "  they differ at byte %zu; from byte %zu on:\n"
                   "  the first's %" PRIu64 " bytes have  %s\n"
                   "  the second's %zu bytes have %s\n",
                   equal, from, original->entry.size,
                   quote((char[QUOTE_SIZE]){0}, first, of_first, as_text), size,
                   quote((char[QUOTE_SIZE]){0}, second, of_second, as_text));
}

static void note_unmatched(enum kind kind, const struct edo__witness *witness, const char *run) {
    struct edo__difference *difference = first_difference(kind);
    if (!difference) return;
    difference->witness = *witness;
    (void)snprintf(difference->how, sizeof difference->how, "  only the %s run did so\n", run);
}

static void add_bytes(enum kind kind, const struct edo__sim_task *sim_task, const char *what,
                      const struct iovec *parts, size_t count) {
    static struct edo__witness own;
    int saved_errno = errno;
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += parts[i].iov_len;
    observe(&own, sim_task, what);
    if (!compares()) {
        write_entry(kind, &own, parts, count, size);
    } else if (transcript.next.entry.kind == kind) {
        compare_bytes(kind, &own, parts, count, size);
        advance();
    } else if (transcript.next.entry.kind != NONE) {
        note_unmatched(kind, &own, "second");
    }
    errno = saved_errno;
}

void edo__transcript_transfer(const struct edo__sim_task *sim_task, const char *what,
                              const struct iovec *parts, size_t count) {
    add_bytes(TRANSFER, sim_task, what, parts, count);
}

void edo__transcript_log(const char *text) {
    add_bytes(LOG, edo__world.sim_task, "logged a line",
              &(struct iovec){(void *)text, strlen(text)}, 1);
}

void edo__transcript_draw(void) {
    struct edo__divergence *found = &transcript.found;
    int saved_errno = errno;
    observe_draw(&found->second);
    if (compares()) {
        for (; transcript.next.entry.kind > DRAW; advance()) {
            if (!first_difference(transcript.next.entry.kind)) continue;
            relocate(&transcript.next.witness);
            note_unmatched(transcript.next.entry.kind, &transcript.next.witness, "first");
        }
        found->first = transcript.next.witness;
        if (transcript.next.entry.kind == NONE) {
            stpcpy(found->first.text, "there is no record of this draw");
            found->first.frame_count = 0;
        }
        advance();
    } else {
        write_entry(DRAW, &found->second, NULL, 0, 0);
    }
    errno = saved_errno;
}

void edo__transcript_describe(struct edo__divergence *divergence) {
    assert(compares());
    *divergence = transcript.found;
    relocate(&divergence->first);
}
