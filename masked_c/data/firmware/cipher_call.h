/* How commands.c calls one operation of a cipher, on one block and no associated data.
 *
 * masked_c/firmware/harness.py lays out the inputs, and defines each place as AT_*. */
#include <stddef.h>

#define DRAWN_WORDS AT_FIXED

extern uint32_t sharesmith_inputs[INPUT_WORDS], sharesmith_outputs[SHARES][OUT_WORDS];

/* The design's TOP_call. */
struct call {
    uint32_t *key;
    const uint32_t *nonce, *ad;
    size_t ad_bytes;
    const uint32_t *in[SHARES];
    size_t bytes;
    uint32_t *out[SHARES], *tag[SHARES];
    const uint32_t *expected_tag;
    void (*random)(void *context, uint32_t *words, size_t count);
    void *context;
    int (*try_random)(void *context, uint32_t *words, size_t count);
};

/* Copies from the pool. The context points to a pointer to its next word: window.S. */
void sharesmith_copy_random(void *context, uint32_t *words, size_t count);

static uint32_t fixed_word(uint32_t fixed_input, unsigned index)
{
    (void)fixed_input;
    return sharesmith_inputs[AT_FIXED + index];
}

/* With masks off, only the first share of a varied input stays random. */
static int is_value(unsigned word)
{
    return word < IN_WORDS || (BOTH_VARY && word - SHARE_WORDS < OTHER_WORDS);
}

/* Shares the other secret's constant: in the fixed class, or in both. */
static void complete_inputs(uint32_t if_fixed)
{
    const uint32_t if_constant = BOTH_VARY ? if_fixed : ~0u;
    for (int word = 0; word < OTHER_WORDS; word++) {
        uint32_t share = sharesmith_inputs[AT_CONSTANT + word];
        for (int at = SHARE_WORDS + OTHER_WORDS + word; at < AT_POOL; at += OTHER_WORDS)
            share ^= sharesmith_inputs[at];
        uint32_t *const first = &sharesmith_inputs[SHARE_WORDS + word];
        *first ^= (*first ^ share) & if_constant;
    }
}

static void measure(void)
{
    static struct call call;
    static const uint32_t *next;
    next = sharesmith_inputs + AT_POOL;
    call.key = sharesmith_inputs + AT_KEY;
    call.nonce = call.ad = sharesmith_inputs + AT_NONCE;
    call.bytes = BLOCK_BYTES;
    call.expected_tag = sharesmith_inputs + AT_EXPECTED_TAG;
    call.random = sharesmith_copy_random;
    call.context = &next;
    for (unsigned share = 0; share < SHARES; share++) {
        call.in[share] = sharesmith_inputs + AT_IN + share * ((BLOCK_BYTES + 3) / 4);
        call.out[share] = sharesmith_outputs[share];
        call.tag[share] = sharesmith_outputs[share] + DATA_WORDS;
    }
    sharesmith_outputs[0][OUT_WORDS - 1] = sharesmith_measured_call(&call, NULL, NULL);
}
