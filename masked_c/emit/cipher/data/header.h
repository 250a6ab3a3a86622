#ifndef SHARESMITH_${top}_H
#define SHARESMITH_${top}_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

${sizes}

/* What an operation returns, if not 0. After the last four, it has written nothing. */
#define ${top}_WRONG_TAG (-1) /* out is all zeros */
#define ${top}_NO_RANDOMNESS (-2) /* try_random failed: out and tag are zeros, the key is valid */
#define ${top}_BAD_ARGUMENT (-3) /* a pointer or a callback that it needs is NULL */
#define ${top}_BAD_LENGTH (-4) /* it does not take that many bytes, or ad_bytes */
#define ${top}_NEEDS_LOCK (-5) /* the caller is unprivileged, and has supplied no lock */
#define ${top}_OVERLAP (-6) /* buffers that must be apart are not */

/* Fills words with uniform secret bits, from a cryptographic generator. It cannot fail. */
typedef void ${top}_random(void *context, uint32_t *words, size_t count);

/* The same for a generator that can fail. It returns 0 if it has filled all the words. */
typedef int ${top}_try_random(void *context, uint32_t *words, size_t count);

/* Byte i of a share is bits 8 * (i % 4) and up of word i / 4. */
typedef struct {
    uint32_t share[${key_shares}][${key_words}];
} ${top}_key;

/* An operation ignores the pointers that it has no use for. A buffer of no bytes may be NULL. */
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
    ${top}_random *random; /* leave it NULL to use try_random */
    void *context;
    ${top}_try_random *try_random;
} ${top}_call;

/*
 * For a message that is not in memory as shares. in and out then hold one block each. The
 * operation calls this with filled = 0 to have in set to the given bytes of the message, maybe
 * more than once, and with filled = 1 when out holds those of the output.
 *
 * An authenticated decryption checks the tag in a first pass, which hands out nothing, and again
 * in the second. It can still fail after some output, if the ciphertext changes between the passes
 * or the random source fails: the output is good only once the operation has returned 0.
 */
typedef void ${top}_window(void *context, int filled, size_t offset, size_t bytes);

${prototypes}
${key_helpers}
${mark_wanted}

#ifdef __cplusplus
}
#endif

#endif
