#ifndef SHARESMITH_${top}_H
#define SHARESMITH_${top}_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

${sizes}

/* Fills words with uniform secret bits, from a cryptographic generator. It cannot fail. */
typedef void ${top}_random(void *context, uint32_t *words, size_t count);

/* Byte i of a share is bits 8 * (i % 4) and up of word i / 4. */
typedef struct {
    uint32_t share[${key_shares}][${key_words}];
} ${top}_key;

/* An operation ignores the fields that it has no use for. A buffer of no bytes may be NULL. */
typedef struct {
    ${top}_key *key; /* each operation refreshes its shares */
    const uint8_t *nonce;
    const uint8_t *ad;
    size_t ad_bytes;
    const uint8_t *in[${shares}]; /* the message, ciphertext or block: a buffer for each share */
    size_t bytes;
    uint8_t *out[${shares}];
    uint8_t *tag[${shares}]; /* receives the tag, or the digest */
    const uint8_t *expected_tag;
    ${top}_random *random;
    void *context;
} ${top}_call;

/*
 * For a message that is not in memory as shares. in and out then hold one block each. The
 * operation calls this with filled = 0 to have in set to the given bytes of the message, maybe
 * more than once, and with filled = 1 when out holds those of the output. That output is not yet
 * authenticated: if the operation returns -1, the caller must discard it.
 */
typedef void ${top}_window(void *context, int filled, size_t offset, size_t bytes);

${prototypes}
${key_helpers}
#ifdef __cplusplus
}
#endif

#endif
