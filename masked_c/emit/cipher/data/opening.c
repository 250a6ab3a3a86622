#include "${top}.h"

#if defined(__GNUC__)
#define NOINLINE __attribute__((noinline))
#define UNUSED __attribute__((unused))
#else
#define NOINLINE
#define UNUSED
#endif
#define ROR(x, n) ((x) >> (n) | (x) << (32 - (n)))
#define REV(x) (ROR((x) & 0x00ff00ffu, 8) | ROR((x) & 0xff00ff00u, 24))
/* Ends the function if the random source has failed, before anything is left without masks. */
#define TRY(call) do { if (call) return 1; } while (0)

enum { SHARES = ${shares}, KEY_WORDS = ${key_words}, BLOCK = ${block_bytes}, TAG = ${tag_bytes} };

/* The shares of 32 bits. Their XOR is the value. */
typedef uint32_t shared_word[SHARES];

/* The secrets. reg_NAME is the description's register NAME, whose bits may be in any order. */
typedef struct {
${shared_fields}
} shared_fields;

/* The words that are not shared. */
typedef struct {
${plain_fields}
} plain_fields;

/* The pinned routines reach a field by its offset, so there must be no padding. */
enum { SHARED_WORDS = ${shared_words}, PLAIN_WORDS = ${plain_words} };
typedef char no_padding[sizeof(shared_fields) == 4 * SHARES * SHARED_WORDS
    && sizeof(plain_fields) == 4 * PLAIN_WORDS ? 1 : -1];

/* All that an operation keeps. It lives on the stack, and is wiped before and after. */
typedef struct {
    const ${top}_call *call;
    ${top}_window *window;
    size_t room, sent, tagged; /* bytes of out that may be written; bytes written to out and tag */
    uint32_t accepted; /* 0 once a tag has been found wrong */
    plain_fields plain;
    shared_fields shared;
    uint32_t fresh[${fresh_words}]; /* words from the random source */
} work;

typedef void refresher(shared_word word, const uint32_t *masks);

static UNUSED int ask_random(const ${top}_call *call, uint32_t *words, size_t count)
{
    if (!call->random)
        return call->try_random(call->context, words, count);
    call->random(call->context, words, count);
    return 0;
}
