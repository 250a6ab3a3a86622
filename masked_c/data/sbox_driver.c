/* Calls an S-box function, for tests. Each line has rnd and x, and is answered by y. */
#include <stdint.h>
#include <stdio.h>

enum { SHARES = ${shares}, IN = ${bits_in}, OUT = ${bits_out}, RANDOM = ${random_words} };

void (${top})(uint32_t y[SHARES][OUT], const uint32_t x[SHARES][IN], const uint32_t *rnd);

static int read_words(uint32_t *words, int count)
{
    unsigned long word;
    for (int i = 0; i < count; i++) {
        if (scanf("%lx", &word) != 1)
            return 0;
        words[i] = (uint32_t)word;
    }
    return 1;
}

static void print_shares(uint32_t y[SHARES][OUT])
{
    for (int share = 0; share < SHARES; share++) {
        for (int bit = 0; bit < OUT; bit++) {
            printf("%lx ", (unsigned long)y[share][bit]);
            y[share][bit] = 0;
        }
    }
}

int main(void)
{
    static uint32_t x[SHARES][IN], y[SHARES][OUT], rnd[RANDOM];
    while (read_words(rnd, RANDOM)) {
        for (int share = 0; share < SHARES; share++)
            read_words(x[share], IN);
        ${top}(y, (const uint32_t (*)[IN])x, rnd);
        print_shares(y);
#if ${has_layer}
        ${top}_layer(y, (const uint32_t (*)[IN])x${guard});
        print_shares(y);
#endif
        printf("\n");
    }
    return 0;
}
