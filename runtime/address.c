/* Parses addresses and has names looked up. */
#include "runtime/address.h"

#include "runtime/io.h"
#include "runtime/trace.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <string.h>

static const char blanks[] = " \t\r\n";

/* The number that the digits in [start, end) spell, or -1 if they are none or it exceeds limit. */
static int64_t parse_number(const char *start, const char *end, int64_t limit) {
    int64_t number = start < end ? 0 : -1;
    for (; start < end; start++) {
        if (*start < '0' || *start > '9') return -1;
        number = number * 10 + (*start - '0');
        if (number > limit) return -1;
    }
    return number;
}

static int parse_v6(struct sockaddr_in6 *address, char *host) {
    char *zone = strchr(host, '%');
    if (zone) *zone++ = '\0';
    *address = (struct sockaddr_in6){.sin6_family = AF_INET6};
    if (inet_pton(AF_INET6, host, &address->sin6_addr) != 1 || (zone && !*zone)) return -EINVAL;
    if (!zone) return 0;
    int64_t index = parse_number(zone, zone + strlen(zone), UINT32_MAX);
    address->sin6_scope_id = index >= 0 ? (uint32_t)index : if_nametoindex(zone);
    return index < 0 && address->sin6_scope_id == 0 ? -ENXIO : 0;
}

static bool could_be_name(const char *host) {
    for (const char *at = host; *at; at++) {
        if ((unsigned char)*at <= ' ' || strchr(":/[]", *at)) return false;
    }
    return true;
}

static void apply_port(struct edo__endpoint *endpoint) {
    for (size_t i = 0; i < endpoint->count; i++) {
        edo_ip_address *address = &endpoint->addresses[i];
        *(address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port) =
            htons(endpoint->port);
    }
}

int edo__endpoint_parse(struct edo__endpoint *endpoint, const char *text) {
    const char *start = text + strspn(text, blanks);
    const char *colon = strrchr(start, ':');
    if (!colon) return -EINVAL;
    const char *end = colon + strcspn(colon, blanks);
    int64_t port = parse_number(colon + 1, end, UINT16_MAX);
    if (port < 0 || end[strspn(end, blanks)]) return -EINVAL;

    bool bracketed = *start == '[' && colon[-1] == ']';
    size_t length = (size_t)(colon - start) - (bracketed ? 2 : 0);
    if (length == 0 || length > EDO__MAX_HOST) return -EINVAL;
    memcpy(endpoint->host, start + bracketed, length);
    endpoint->host[length] = '\0';
    endpoint->port = (uint16_t)port;
    endpoint->count = 1;

    edo_ip_address *address = &endpoint->addresses[0];
    *address = (edo_ip_address){.v4 = {.sin_family = AF_INET}};
    if (bracketed) {
        int rc = parse_v6(&address->v6, endpoint->host);
        if (rc < 0) return rc;
    } else if (inet_pton(AF_INET, endpoint->host, &address->v4.sin_addr) != 1) {
        if (!could_be_name(endpoint->host)) return -EINVAL;
        endpoint->count = 0;
    }
    apply_port(endpoint);
    return 0;
}

int edo__endpoint_resolve(struct edo__endpoint *endpoint, edo_task *self) {
    struct edo__io io;
    ssize_t count = EDO__CALL(self->runtime->providers.network, resolve, edo__io_begin(&io, self),
                              endpoint->host, endpoint->addresses, EDO__MAX_ADDRESSES);
    if (count == EDO_PENDING) count = edo__io_await_or_cancel(&io, "a name to be looked up");
    EDO__TRACE(self->runtime, EDO__DEBUG, "looks %s up: %s", endpoint->host, EDO__RESULT(count));
    if (count <= 0) return count < 0 ? (int)count : -ENXIO;
    endpoint->count = (size_t)count;
    apply_port(endpoint);
    return 0;
}
