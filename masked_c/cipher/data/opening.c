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

enum { SHARES = ${shares}, KEY_WORDS = ${key_words} };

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
