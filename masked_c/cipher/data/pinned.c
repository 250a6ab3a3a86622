#if !defined(__thumb__) || !defined(__GNUC__) || defined(__ARMEB__)
#error "This file is for GCC and a little-endian Cortex-M: use -mthumb, or build ${top}.c instead."
#endif

#define ASM(code) __asm__(".syntax unified; " code);
#define PINNED static __attribute__((naked, noinline, unused, aligned(4)))

/* Leaves nothing but public words in r1 to r3, r12, the latches and the bus, and returns. */
#define LEAVE \
    ASM("movs r1, #0; movs r2, #0; lsls r3, r2, #1; mov r12, r2; cmp r2, r2") \
    ASM("push {r2}; pop {r2}; bx lr")

PINNED void wipe(uint32_t *words UNUSED, size_t count UNUSED)
{
    ASM("movs r2, #0")
    ASM("1: stmia r0!, {r2}; subs r1, #1; bne 1b; bx lr")
}

PINNED void erase(uint8_t *bytes UNUSED, size_t count UNUSED)
{
    ASM("movs r2, #0")
    ASM("1: strb r2, [r0]; adds r0, #1; subs r1, #1; bne 1b")
    LEAVE
}

/* After each fourth byte, r0 skips the other shares of that word. No count is zero. */
#define NEXT_BYTE \
    ASM("adds r0, #1 + ${skipped_bytes}; adds r1, #1; lsls r3, r0, #30; beq 2f; subs r0, #${skipped_bytes}") \
    ASM("2: subs r2, #1; bne 1b")

PINNED void gather_bytes(uint32_t *cells UNUSED, const uint8_t *bytes UNUSED, size_t count UNUSED)
{
    ASM("1: ldrb r3, [r1]; strb r3, [r0]")
    NEXT_BYTE
    LEAVE
}

PINNED void scatter_bytes(const uint32_t *cells UNUSED, uint8_t *bytes UNUSED, size_t count UNUSED)
{
    ASM("1: ldrb r3, [r0]; strb r3, [r1]")
    NEXT_BYTE
    LEAVE
}

PINNED void gather_words(uint32_t *cells UNUSED, const void *words UNUSED, size_t count UNUSED)
{
    ASM("1: ldmia r1!, {r3}; str r3, [r0]; adds r0, #${word_bytes}; subs r2, #1; bne 1b")
    LEAVE
}

PINNED void scatter_words(const uint32_t *cells UNUSED, void *words UNUSED, size_t count UNUSED)
{
    ASM("1: ldr r3, [r0]; stmia r1!, {r3}; adds r0, #${word_bytes}; subs r2, #1; bne 1b")
    LEAVE
}

static UNUSED void gather(uint32_t *cells, const uint8_t *bytes, size_t count)
{
    if (((uintptr_t)bytes | count) % 4)
        gather_bytes(cells, bytes, count);
    else
        gather_words(cells, bytes, count / 4);
}

static UNUSED void scatter(const uint32_t *cells, uint8_t *bytes, size_t count)
{
    if (((uintptr_t)bytes | count) % 4)
        scatter_bytes(cells, bytes, count);
    else
        scatter_words(cells, bytes, count / 4);
}

/* The random source may leave its words in any scratch register or latch. */
PINNED void forget(void)
{
    ASM("movs r0, #0")
    LEAVE
}

static UNUSED void draw(work *w, uint32_t *words, size_t count)
{
    w->call->random(w->call->context, words, count);
    forget();
}

/* The one value that is ever unmasked: whether the tag is right. Each cell holds only that bit. */
PINNED uint32_t ${top}_reveal(const uint32_t *cells UNUSED)
{
    ASM("movs r1, #0; movs r2, #${shares}")
    ASM("1: ldmia r0!, {r3}; eors r1, r3; subs r2, #1; bne 1b; movs r0, r1")
    LEAVE
}
