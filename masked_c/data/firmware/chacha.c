/* The ChaCha20 block function of RFC 8439. */
#include "firmware.h"

#define ROTATE(word, bits) ((word) << (bits) | (word) >> (32 - (bits)))

static void quarter_round(uint32_t *pa, uint32_t *pb, uint32_t *pc, uint32_t *pd)
{
    uint32_t a = *pa, b = *pb, c = *pc, d = *pd;
    a += b, d = ROTATE(d ^ a, 16);
    c += d, b = ROTATE(b ^ c, 12);
    a += b, d = ROTATE(d ^ a, 8);
    c += d, b = ROTATE(b ^ c, 7);
    *pa = a, *pb = b, *pc = c, *pd = d;
}

static uint32_t initial_word(const struct generator *generator, unsigned index)
{
    static const uint32_t constants[4] = {0x61707865, 0x3320646E, 0x79622D32, 0x6B206574};
    if (index < 4)
        return constants[index];
    if (index < 12)
        return generator->key[index - 4];
    return index == 12 ? generator->counter : generator->nonce[index - 13];
}

void sharesmith_chacha20_block(uint32_t s[16], const struct generator *generator)
{
    for (unsigned i = 0; i < 16; i++)
        s[i] = initial_word(generator, i);
    for (unsigned round = 0; round < 20; round++) {
        /* Columns in the even rounds, diagonals in the odd ones. */
        const unsigned slant = round & 1;
        for (unsigned i = 0; i < 4; i++)
            quarter_round(s + i, s + 4 + (i + slant) % 4, s + 8 + (i + 2 * slant) % 4,
                          s + 12 + (i + 3 * slant) % 4);
    }
    for (unsigned i = 0; i < 16; i++)
        s[i] += initial_word(generator, i);
}
