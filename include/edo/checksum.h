/* A checksum, for what a service stores or sends. Any task or thread may call. */
#ifndef EDO_CHECKSUM_H
#define EDO_CHECKSUM_H

#include <edo/base.h>

/* CRC-32C, as in iSCSI and ext4. Begin with a crc of 0, or with an earlier result to go on from
 * there. data may be NULL if size is 0. It finds accidents, and is no defence against forgery. */
EDO_API uint32_t edo_crc32c(uint32_t crc, const void *data, size_t size);

#endif
