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

/*
 * Share k of a secret word is s[SHARES * word + k]. p holds public words, and the guards.
${memory_map}
 */
typedef struct {
    const ${top}_call *call;
    ${top}_window *window;
    size_t room, sent, tagged;
    uint32_t accepted;
    uint32_t p[${public_words}];
    uint32_t s[${secret_words}];
    uint32_t fresh[${fresh_words}];
} work;

typedef void routine(uint32_t *s, uint32_t *p);

static UNUSED int ask_random(const ${top}_call *call, uint32_t *words, size_t count)
{
    if (!call->random)
        return call->try_random(call->context, words, count);
    call->random(call->context, words, count);
    return 0;
}
