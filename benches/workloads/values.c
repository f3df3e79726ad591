/* Workloads for the calls that only compute. */
#include "streams.h"

#include <stdlib.h>
#include <string.h>

static uint32_t crc_by_bits(const unsigned char *data, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    }
    return ~crc;
}

int checksums(void *arg) {
    struct job *job = arg;
    unsigned char *block = new_pattern(job->size);
    uint32_t expected = crc_by_bits(block, job->size);
    restart_clocks();
    uint64_t done = 0;
    for (uint64_t left = job->count; left > 0; left--)
        done += edo_crc32c(0, block, job->size) == expected;
    job->done = done;
    free(block);
    return 0;
}

static int count_if_fair(struct job *job, uint64_t heads) {
    EDO_ALWAYS(job->count < 1000 || (heads > job->count / 3 && heads < job->count * 2 / 3),
               "a bit is set about half of the time");
    job->done = job->count;
    return 0;
}

int random_words(void *arg) {
    struct job *job = arg;
    uint64_t heads = 0;
    for (uint64_t left = job->count; left > 0; left--) heads += edo_random_u64() >> 63;
    return count_if_fair(job, heads);
}

int random_blocks(void *arg) {
    struct job *job = arg;
    unsigned char *block = new_pattern(job->size);
    uint64_t heads = 0;
    for (uint64_t left = job->count; left > 0; left--) {
        edo_random_bytes(block, job->size);
        heads += block[job->size - 1] & 1;
    }
    free(block);
    return count_if_fair(job, heads);
}

int parse_and_format(void *arg) {
    static const char *const texts[] = {"192.0.2.1:8080", "[2001:db8::1]:443"};
    struct job *job = arg;
    for (edo_address address; job->done < job->count; job->done++) {
        const char *text = texts[job->done % 2];
        char again[EDO_ADDRESS_TEXT_SIZE];
        EDO_ALWAYS(edo_address_parse(&address, text) == 0 &&
                       strcmp(edo_address_format(&address, again), text) == 0,
                   "the address comes back");
    }
    return 0;
}

int read_clock(void *arg) {
    struct job *job = arg;
    uint64_t done = 0;
    edo_instant before = edo_now();
    for (uint64_t left = job->count; left > 0; left--) {
        edo_instant now = edo_now();
        done += now >= before;
        before = now;
    }
    job->done = done;
    return 0;
}

int read_task_local(void *arg) {
    static const edo_local key = {0};
    struct job *job = arg;
    EDO_ALWAYS(edo_local_set(&key, job) == 0, "the value is set");
    uint64_t done = 0;
    for (uint64_t left = job->count; left > 0; left--) done += edo_local_get(&key) == job;
    job->done = done;
    return 0;
}
