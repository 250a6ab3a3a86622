/*
 * Calls a design's operations on plain requests, for tests: it masks, calls and unmasks.
 * The masks come from a seeded generator that is NOT cryptographic.
 */
#include "design.h"

enum { SHARES = ${shares} };

static void draw(void *context, uint32_t *words, size_t count)
{
    uint32_t *state = context;
    while (count--) {
        uint32_t word = *state += 0x9e3779b9u;
        word = (word ^ word >> 16) * 0x85ebca6bu;
        word = (word ^ word >> 13) * 0xc2b2ae35u;
        *words++ = word ^ word >> 16;
    }
}

static int (*const operations[])(const ${top}_call *) = {${operations}};

/*
 * job holds the operation, a seed, two lengths, and then the offsets in memory of the key, the
 * nonce, the associated data, the expected tag, and each share of in, out and tag.
 */
int drive(const uint32_t *job, uint8_t *memory);

int drive(const uint32_t *job, uint8_t *memory)
{
    uint32_t state = job[1];
    ${top}_call call = {0};
    call.ad_bytes = job[2];
    call.bytes = job[3];
    call.key = (${top}_key *)(void *)(memory + job[4]);
    call.nonce = memory + job[5];
    call.ad = memory + job[6];
    call.expected_tag = memory + job[7];
    for (size_t k = 0; k < SHARES; k++) {
        call.in[k] = memory + job[8 + k];
        call.out[k] = memory + job[8 + SHARES + k];
        call.tag[k] = memory + job[8 + 2 * SHARES + k];
    }
    call.random = draw;
    call.context = &state;
    return operations[job[0]](&call);
}

#if __STDC_HOSTED__
#include <stdio.h>
#include <stdlib.h>

/* Each line is a job and its memory, in hex. The answer is the result and the memory. */
int main(void)
{
    uint32_t job[8 + 3 * SHARES];
    unsigned long size, number;
    while (scanf("%lx", &size) == 1) {
        uint8_t *memory = malloc(size);
        for (size_t i = 0; i < sizeof job / sizeof *job; i++)
            job[i] = scanf("%lx", &number) == 1 ? (uint32_t)number : 0;
        for (size_t i = 0; memory && i < size; i++)
            memory[i] = scanf("%2lx", &number) == 1 ? (uint8_t)number : 0;
        if (!memory)
            return 1;
        printf("%d ", drive(job, memory));
        for (size_t i = 0; i < size; i++)
            printf("%02x", memory[i]);
        printf("\n");
        free(memory);
    }
    return 0;
}
#endif
