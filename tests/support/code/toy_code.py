"""A small AEAD, described once and masked by hand, with the C contract of a generated cipher."""

import functools

from sharesmith._masked_c.build import compile_function
from sharesmith._masked_c.lift.elf import Image
from sharesmith._share_gen.cipher.language.statements import aead, concat, primitive, rounds, state
from sharesmith._share_gen.cipher.model import Model
from sharesmith._share_gen.cipher.recording.record import trace


def _crypt(op):
    a, b, c = (state(name, 32) for name in "abc")

    def permute():
        with primitive("p"):
            for r in rounds(4):
                a.set(a ^ (b & c))
                concat(a, b, c).set(concat(b ^ a.ror(5), c, a.ror(7)))
                c.set(c ^ r.pick([1, 2, 3, 4], 32))

    a.set(op.key)
    b.set(op.nonce)
    c.set(0)
    permute()
    for block in op.ad("padded"):
        a ^= block.padded
        permute()
    for block in op.message("padded"):
        if op.decrypting:
            op.send(a ^ block.data)
            a.set((a & ~block.mask) ^ block.padded)
        else:
            a ^= block.padded
            op.send(a)
        permute()
    c ^= op.key
    op.authenticate(c)


TOY = aead(
    "toy", _crypt, key_bytes=4, nonce_bytes=4, tag_bytes=4, block_bytes=4, padding=lambda _: b"\x01"
)

SOURCE = r"""
#include <stddef.h>
#include <stdint.h>
typedef struct {
    uint32_t *key;
    const uint8_t *nonce, *ad;
    size_t ad_bytes;
    const uint8_t *in[3];
    size_t bytes;
    uint8_t *out[3], *tag[3];
    const uint8_t *expected_tag;
    void (*random)(void *, uint32_t *, size_t);
    void *context;
} call;
typedef struct { uint32_t a[3], b[3], c[3], t[3], p[3], fresh[2]; } state;

#define ASM(code) __asm__(".syntax unified; " code);
#define PINNED __attribute__((naked, noipa)) static
#define CLEAR ASM("movs r3, #0; mov r12, r3; cmp r3, r3; lsls r3, #1; push {r3}; pop {r3}")
#define EACH for (int i = 0; i < 3; i++)

PINNED void copy(void *to, const void *from, size_t count) {
    CLEAR
    ASM("1: subs r2, #1; bmi 2f; ldrb r3, [r1, r2]; strb r3, [r0, r2]; b 1b; 2:")
    CLEAR ASM("bx lr")
}
PINNED void add(void *to, const void *from, size_t count) {
    CLEAR
    ASM("1: subs r2, #1; bmi 2f; ldrb r3, [r1, r2]; ldrb r12, [r0, r2]; eor r3, r12")
    ASM("strb r3, [r0, r2]; b 1b; 2:")
    CLEAR ASM("bx lr")
}
PINNED void rotate(uint32_t *to, const uint32_t *from, int amount) {
    CLEAR ASM("ldr r3, [r1]; rors r3, r2; str r3, [r0]") CLEAR ASM("bx lr")
}
#define PART(i, j) \
    ASM("ldr r4, [r1, #" #i "]; ldr r5, [r2, #" #i "]; ldr r3, [r2, #" #j "]; eors r3, r5") \
    ASM("ands r3, r4; ldr r4, [r1, #" #j "]; ands r4, r5; eors r3, r4") \
    ASM("ldr r4, [r0, #" #i "]; eors r3, r4; str r3, [r0, #" #i "]")
#define BETWEEN ASM("movs r4, #0; movs r5, #0") CLEAR
PINNED void toffoli(uint32_t *a, const uint32_t *b, const uint32_t *c) {
    CLEAR ASM("push {r4, r5}")
    PART(0, 4) BETWEEN
    PART(4, 8) BETWEEN /* second */
    PART(8, 0) BETWEEN /* last */
    ASM("toy_cut_0: pop {r4, r5}; bx lr")
}
PINNED int toy_reveal(const uint32_t *x) {
    CLEAR
    ASM("ldr r1, [r0]; and r1, #1")
    ASM("ldr r3, [r0, #4]; and r3, #1; eors r1, r3")
    CLEAR
    ASM("ldr r3, [r0, #8]; and r3, #1; eor r0, r1, r3")
    ASM("movs r1, #0") CLEAR ASM("bx lr")
}

static void refresh(const call *op, state *s, uint32_t *x) {
    op->random(op->context, s->fresh, 2);
    add(x, s->fresh, 4), add(x + 2, s->fresh, 4);
    add(x + 1, s->fresh + 1, 4), add(x + 2, s->fresh + 1, 4);
}
static void zero(void *to, size_t count) {
    while (count--) ((volatile uint8_t *)to)[count] = 0;
}
__attribute__((noipa)) static void toy_schedule(state *s, uint32_t constant) {
    add(s->c, &constant, 4);
}
__attribute__((noipa)) static void toy_primitive(state *s) {
    for (uint32_t round = 1; round <= 4; round++) {
        toffoli(s->a, s->b, s->c);
        EACH {
            rotate(s->t + i, s->a + i, 5), add(s->t + i, s->b + i, 4);
            rotate(s->b + i, s->c + i, 0), rotate(s->c + i, s->a + i, 7);
            rotate(s->a + i, s->t + i, 0);
        }
        zero(s->t, 12);
        toy_schedule(s, round);
    }
}
static int verdict(const call *op, state *s) {
    static const uint32_t ones = ~0u;
    add(s->c, op->expected_tag, 4), add(s->c, &ones, 4);
    for (int distance = 16; distance; distance /= 2) {
        EACH rotate(s->t + i, s->c + i, distance);
        refresh(op, s, s->t); /* copy */
        zero(s->p, 12), refresh(op, s, s->p);
        toffoli(s->p, s->c, s->t);
        EACH rotate(s->c + i, s->p + i, 0);
    }
    return toy_reveal(s->c);
}
static int crypt(const call *op, int decrypting) {
    static const uint8_t one = 1;
    state s;
    size_t at, n;
    int right = 1;
    zero(&s, sizeof s);
    EACH rotate(s.a + i, op->key + i, 0);
    refresh(op, &s, op->key);
    copy(s.b, op->nonce, 4);
    refresh(op, &s, s.b);
    refresh(op, &s, s.c);
    toy_primitive(&s);
    for (at = 0; at <= op->ad_bytes; at += 4) {
        n = op->ad_bytes - at < 4 ? op->ad_bytes - at : 4;
        add(s.a, op->ad + at, n), add((uint8_t *)s.a + n, &one, n < 4);
        toy_primitive(&s);
    }
    for (at = 0; at <= op->bytes; at += 4) {
        n = op->bytes - at < 4 ? op->bytes - at : 4;
        EACH copy(s.t + i, op->in[i] + at, n), add(s.t + i, s.a + i, n);
        refresh(op, &s, s.t); /* output */
        EACH add(s.a + i, decrypting ? (const void *)(s.t + i) : op->in[i] + at, n);
        EACH copy(op->out[i] + at, s.t + i, n);
        add((uint8_t *)s.a + n, &one, n < 4);
        toy_primitive(&s);
    }
    EACH add(s.c + i, op->key + i, 4);
    if (decrypting) right = verdict(op, &s);
    else EACH copy(op->tag[i], s.c + i, 4);
    if (!right) EACH zero(op->out[i], op->bytes);
    zero(&s, sizeof s);
    return right - 1;
}
__attribute__((noipa)) int toy_encrypt(const call *op) { return crypt(op, 0); }
__attribute__((noipa)) int toy_decrypt(const call *op) { return crypt(op, 1); }
int f(const call *op) { return toy_encrypt(op) + toy_decrypt(op); }
"""


def toy_image(folder, *changes, level="-O2"):
    """Build the code, after each change: a text that occurs once, and what replaces it."""
    text = SOURCE
    for old, new in changes:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    (folder / "toy.c").write_text(text)
    compile_function([folder / "toy.c"], "f", folder / "toy.elf", level=level)
    return Image(folder / "toy.elf")


def toy_line(fragment):
    """Return "toy.c:N" for the line that holds a fragment."""
    return f"toy.c:{SOURCE[: SOURCE.index(fragment)].count(chr(10)) + 1}"


@functools.cache
def toy_model():
    return Model(trace(TOY))
