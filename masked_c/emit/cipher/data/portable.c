#define EXPORTED
#define HELD(call) call

/* Shares need only be apart byte by byte. */
enum { WORD_MASK = 0 };

static void wipe(uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((volatile uint32_t *)words)[i] = 0;
}

static UNUSED void erase(uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((volatile uint8_t *)bytes)[i] = 0;
}

/* The cells must be zero. */
static UNUSED void gather(uint32_t *cells, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        cells[i / 4 * SHARES] |= (uint32_t)bytes[i] << 8 * (i % 4);
}

static UNUSED void scatter(const uint32_t *cells, uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(cells[i / 4 * SHARES] >> 8 * (i % 4));
}

static UNUSED int draw(work *w, uint32_t *words, size_t count)
{
    return ask_random(w->call, words, count);
}

/* The one value that is ever unmasked: whether the tag is right. */
static NOINLINE UNUSED uint32_t ${top}_reveal(const uint32_t *cells)
{
    uint32_t bit = 0;
    for (size_t k = 0; k < SHARES; k++)
        bit ^= cells[k];
    return bit;
}
