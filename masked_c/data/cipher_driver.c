/*
 * Calls a design's operations, for tests. masked_c/execute/jobs.py lays out each job's memory.
 * The masks come from a seeded generator that is NOT cryptographic.
 */
#include "design.h"

enum { SHARES = ${shares}, WINDOW = ${window_bytes} };

/* The words of a job. From PLAIN_KEY on, each is an offset in its memory, or 0 for NULL. */
enum {
    OPERATION, ENTRY, SEED, FAILING_DRAW, MISUSE, AD_BYTES, BYTES, OUT_BYTES, PLAIN_KEY, KEY, NONCE,
    AD, EXPECTED_TAG, IN, OUT = IN + SHARES, OUT_TAG = OUT + SHARES, WORDS = OUT_TAG + SHARES
};
enum { WHOLE, WINDOWED, CHANGING, NIST, SHARE_KEY, TRY_SHARE_KEY, WIPE_KEY };

/* MISUSE is 0 in a right call. These values also leave out an argument. */
enum { NO_CALL = 2, NO_RANDOM, NO_WINDOW };

/* What the first byte of memory reports. */
enum { SOURCE_FAILED = 1, WRONG_SIZE = 2 };

static struct {
    const uint32_t *job;
    uint8_t *memory;
    uint32_t seed, draws, has_output;
    uint32_t in[SHARES][(WINDOW + 3) / 4], out[SHARES][(WINDOW + 3) / 4];
} state;

static uint8_t *at(size_t word)
{
    return state.job[word] ? state.memory + state.job[word] : NULL;
}

static void draw(void *context, uint32_t *words, size_t count)
{
    uint32_t *seed = context;
    while (count--) {
        uint32_t word = *seed += 0x9e3779b9u;
        word = (word ^ word >> 16) * 0x85ebca6bu;
        word = (word ^ word >> 13) * 0xc2b2ae35u;
        *words++ = word ^ word >> 16;
    }
}

#if ${has_try_random}
static int try_draw(void *context, uint32_t *words, size_t count)
{
    draw(context, words, count);
    if (++state.draws != state.job[FAILING_DRAW])
        return 0;
    state.memory[0] |= SOURCE_FAILED;
    return 1;
}
#endif

static void window(void *context, int filled, size_t offset, size_t count)
{
    const size_t total = state.job[filled ? OUT_BYTES : BYTES];
    if (context != &state.seed || count > WINDOW || offset > total || count > total - offset) {
        state.memory[0] |= WRONG_SIZE;
        return;
    }
    for (size_t k = 0; k < SHARES; k++) {
        uint8_t *in = (uint8_t *)state.in[k], *out = (uint8_t *)state.out[k];
        for (size_t i = 0; i < count; i++) {
            if (filled)
                at(OUT + k)[offset + i] = out[i];
            else
                in[i] = at(IN + k)[offset + i];
        }
    }
    state.has_output |= (uint32_t)filled;
    if (state.job[ENTRY] == CHANGING && state.has_output && !filled && count &&
        offset + count == total)
        ((uint8_t *)state.in[0])[count - 1] ^= 1;
}

#if ${has_nist}
void randombytes(unsigned char *bytes, unsigned long long count);

void randombytes(unsigned char *bytes, unsigned long long count)
{
    for (uint32_t word; count--; *bytes++ = (unsigned char)word)
        draw(&state.seed, &word, 1);
}

#if ${has_key}
int crypto_aead_encrypt(unsigned char *c, unsigned long long *clen, const unsigned char *m,
    unsigned long long mlen, const unsigned char *ad, unsigned long long adlen,
    const unsigned char *nsec, const unsigned char *npub, const unsigned char *k);
int crypto_aead_decrypt(unsigned char *m, unsigned long long *mlen, unsigned char *nsec,
    const unsigned char *c, unsigned long long clen, const unsigned char *ad,
    unsigned long long adlen, const unsigned char *npub, const unsigned char *k);

static int call_nist(const uint32_t *job)
{
    unsigned long long size = ~0ull;
    const int result = job[OUT_BYTES] > job[BYTES]
        ? crypto_aead_encrypt(at(OUT), &size, at(IN), job[BYTES], at(AD), job[AD_BYTES], NULL,
              at(NONCE), at(PLAIN_KEY))
        : crypto_aead_decrypt(at(OUT), &size, NULL, at(IN), job[BYTES], at(AD), job[AD_BYTES],
              at(NONCE), at(PLAIN_KEY));
    if (size != (result ? 0 : job[OUT_BYTES]))
        state.memory[0] |= WRONG_SIZE;
    return result;
}
#else
int crypto_hash(unsigned char *out, const unsigned char *in, unsigned long long inlen);

static int call_nist(const uint32_t *job)
{
    return crypto_hash(at(OUT_TAG), at(IN), job[BYTES]);
}
#endif
#endif

static int (*const whole[])(const ${top}_call *) = {${whole}};
#if ${has_windowed}
static int (*const windowed[])(const ${top}_call *, ${top}_window *) = {${windowed}};
#endif

int drive(const uint32_t *job, uint8_t *memory);

int drive(const uint32_t *job, uint8_t *memory)
{
    ${top}_call call = {0};
    const ${top}_call *const given = job[MISUSE] == NO_CALL ? NULL : &call;
    const int has_windows = job[ENTRY] != WHOLE && !job[MISUSE];
    state.job = job;
    state.memory = memory;
    state.seed = job[SEED];
    state.draws = state.has_output = 0;
#if ${has_nist}
    if (job[ENTRY] == NIST)
        return call_nist(job);
#endif
    call.key = (${top}_key *)(void *)at(KEY);
#if ${has_share_key}
    if (job[ENTRY] == SHARE_KEY) {
        ${top}_share_key(call.key, at(PLAIN_KEY), draw, &state.seed);
        return 0;
    }
#endif
#if ${has_try_share_key}
    if (job[ENTRY] == TRY_SHARE_KEY)
        return ${top}_try_share_key(
            call.key, at(PLAIN_KEY), job[MISUSE] == NO_RANDOM ? NULL : try_draw, &state.seed);
#endif
#if ${has_wipe_key}
    if (job[ENTRY] == WIPE_KEY) {
        ${top}_wipe_key(call.key);
        return 0;
    }
#endif
    /* A negative length stays one where size_t is wider. */
    call.ad_bytes = (size_t)(int32_t)job[AD_BYTES];
    call.bytes = (size_t)(int32_t)job[BYTES];
    call.nonce = at(NONCE);
    call.ad = at(AD);
    call.expected_tag = at(EXPECTED_TAG);
    for (size_t k = 0; k < SHARES; k++) {
        call.in[k] = has_windows ? (uint8_t *)state.in[k] : at(IN + k);
        call.out[k] = has_windows ? (uint8_t *)state.out[k] : at(OUT + k);
        call.tag[k] = at(OUT_TAG + k);
    }
    call.random = job[MISUSE] == NO_RANDOM ? NULL : draw;
    call.context = &state.seed;
#if ${has_try_random}
    if (job[FAILING_DRAW]) {
        call.random = NULL;
        call.try_random = try_draw;
    }
#endif
#if ${has_windowed}
#if ${has_key}
    if (has_windows)
        ${top}_share_key(call.key, at(PLAIN_KEY), draw, &state.seed);
#endif
    if (job[ENTRY] != WHOLE)
        return windowed[job[OPERATION]](given, job[MISUSE] == NO_WINDOW ? NULL : window);
#endif
    (void)window;
    return whole[job[OPERATION]](given);
}

#if __STDC_HOSTED__
#include <stdio.h>
#include <stdlib.h>

/* Each line is a job and its memory, in hex. The answer is the result and the memory. */
int main(void)
{
    uint32_t job[WORDS];
    unsigned long size, number;
    while (scanf("%lx", &size) == 1) {
        uint8_t *memory = malloc(size);
        for (size_t i = 0; i < WORDS; i++)
            job[i] = scanf("%lx", &number) == 1 ? (uint32_t)number : 0;
        for (size_t i = 0; memory && i < size; i++)
            memory[i] = scanf("%2lx", &number) == 1 ? (uint8_t)number : 0;
        if (!memory)
            return 1;
        printf("%d ", drive(job, memory));
        for (size_t i = 0; i < size; i++)
            printf("%02x", memory[i]);
        printf("\n");
        fflush(stdout);
        free(memory);
    }
    return 0;
}
#endif
