/* Runs a routine on one share after another. p[0] lets public addends into share 0 alone. */
static NOINLINE UNUSED void each_share(work *w, routine *linear, size_t cell)
{
    w->p[0] = 0xffffffffu;
    for (size_t k = 0; k < SHARES; k++) {
        HELD(linear(w->s + cell + k, w->p));
        w->p[0] = 0;
    }
}

static NOINLINE UNUSED int refresh(work *w, routine *one_word, size_t cell, size_t words)
{
    TRY(draw(w, w->fresh, words * (SHARES - 1)));
    for (size_t i = 0; i < words; i++)
        HELD(one_word(w->s + cell + i * SHARES, w->fresh + i * (SHARES - 1)));
    return 0;
}

static NOINLINE UNUSED void read_public(
    uint32_t *words, size_t size, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < size; i++)
        words[i] = 0;
    for (size_t i = 0; i < count; i++)
        words[i / 4] |= (uint32_t)bytes[i] << 8 * (i % 4);
}

static NOINLINE UNUSED void take(work *w, uint32_t *cells, size_t at, size_t count)
{
    wipe(cells, ${block_words} * SHARES);
    if (count && w->window)
        w->window(w->call->context, 0, at, count);
    for (size_t k = 0; count && k < SHARES; k++)
        gather(cells + k, w->call->in[k] + (w->window ? 0 : at), count);
}

static NOINLINE UNUSED void give(work *w, const uint32_t *cells, size_t count)
{
    if (count > w->room - w->sent)
        count = w->room - w->sent;
    for (size_t k = 0; count && k < SHARES; k++)
        scatter(cells + k, w->call->out[k] + (w->window ? 0 : w->sent), count);
    if (count && w->window)
        w->window(w->call->context, 1, w->sent, count);
    w->sent += count;
}

static NOINLINE UNUSED void give_tag(work *w, const uint32_t *cells, size_t count)
{
    if (count > TAG - w->tagged)
        count = TAG - w->tagged;
    for (size_t k = 0; count && k < SHARES; k++)
        scatter(cells + k, w->call->tag[k] + w->tagged, count);
    w->tagged += count;
}
