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
    session *s = context;
    uint8_t *first = (uint8_t *)s->in[0];
    if (filled) {
        if (s->to)
            unmask(s->to + offset, s->call.out, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        first[i] = s->from[offset + i + (offset < s->split ? 0 : s->gap)];
    for (size_t k = 1; k != SHARES; k++) {
        randombytes((unsigned char *)s->in[k], count);
        for (size_t i = 0; i < count; i++)
            first[i] ^= s->call.in[k][i];
    }
}

static void close_session(session *s)
{
    for (size_t i = 0; i < sizeof *s; i++)
        ((volatile unsigned char *)s)[i] = 0;
}

static void open_session(session *s, const unsigned char *from, size_t bytes)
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
    s->to = NULL;
}

static int too_long(unsigned long long bytes)
{
    return bytes > SIZE_MAX - TAG;
}
