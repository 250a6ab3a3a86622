#include "${top}.h"
#include "api.h"

/* The caller supplies this, from a cryptographic generator. */
void randombytes(unsigned char *bytes, unsigned long long count);

enum { SHARES = ${shares}, BLOCK = ${block_bytes}, TAG = ${tag_bytes} };

/* Each share has words of its own. From byte `split` on, the input stands `gap` bytes later. */
typedef struct {
    ${top}_call call;
    uint32_t in[SHARES][(BLOCK + 3) / 4], out[SHARES][(BLOCK + 3) / 4], tag[SHARES][(TAG + 3) / 4];
    const unsigned char *from;
    unsigned char *to;
    size_t split, gap;
} session;

static void draw(void *context, uint32_t *words, size_t count)
{
    (void)context;
    randombytes((unsigned char *)words, count * sizeof *words);
}

static void unmask(unsigned char *to, uint8_t *const shares[SHARES], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        to[i] = shares[0][i];
        for (size_t k = 1; k != SHARES; k++)
            to[i] ^= shares[k][i];
    }
}

static void window(void *context, int filled, size_t offset, size_t count)
{
    session *s = (session *)context;
    if (filled) {
        unmask(s->to + offset, s->call.out, count);
        return;
    }
    /* The other shares stay zero: the operation masks each block as it reads it. */
    for (size_t i = 0; i < count; i++)
        ((uint8_t *)s->in[0])[i] = s->from[offset + i + (offset < s->split ? 0 : s->gap)];
}

static void close_session(session *s)
{
    for (size_t i = 0; i < sizeof *s; i++)
        ((volatile unsigned char *)s)[i] = 0;
}

static void open_session(session *s, const unsigned char *from, unsigned char *to, size_t bytes)
{
    close_session(s);
    for (size_t k = 0; k < SHARES; k++) {
        s->call.in[k] = (uint8_t *)s->in[k];
        s->call.out[k] = (uint8_t *)s->out[k];
        s->call.tag[k] = (uint8_t *)s->tag[k];
    }
    s->call.bytes = bytes;
    s->call.random = draw;
    s->call.context = s;
    s->from = from;
    s->to = to;
}

/* Returns what is wrong with a buffer of that many bytes, or 0. */
static int check(const unsigned char *start, unsigned long long bytes)
{
    if (bytes && !start)
        return ${top}_BAD_ARGUMENT;
    if (bytes > SIZE_MAX - TAG || bytes > UINTPTR_MAX - (uintptr_t)start)
        return ${top}_BAD_LENGTH;
    return 0;
}
