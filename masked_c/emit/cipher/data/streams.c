/* Gives some consecutive words new masks. */
static NOINLINE UNUSED int refresh(work *w, refresher *one_word, shared_word *words, size_t count)
{
    TRY(draw(w, w->fresh, count * (SHARES - 1)));
    for (size_t i = 0; i < count; i++)
        HELD(one_word(words[i], w->fresh + i * (SHARES - 1)));
    return 0;
}

/* Fills `size` words with `count` bytes, and then with zeros. */
static NOINLINE UNUSED void read_public(
    uint32_t *words, size_t size, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < size; i++)
        words[i] = 0;
    for (size_t i = 0; i < count; i++)
        words[i / 4] |= (uint32_t)bytes[i] << 8 * (i % 4);
}

/* Reads the shares of the block that starts at byte `at` of the message. */
static NOINLINE UNUSED void read_block(work *w, shared_word *words, size_t at, size_t count)
{
    wipe(words, ${block_words} * SHARES);
    if (count && w->window)
        w->window(w->call->context, 0, at, count);
    for (size_t k = 0; count && k < SHARES; k++)
        gather(words, k, w->call->in[k] + (w->window ? 0 : at), count);
}

/* Appends to the caller's output, as far as there is room. */
static NOINLINE UNUSED void write_data(work *w, shared_word *words, size_t count)
{
    if (count > w->room - w->sent)
        count = w->room - w->sent;
    for (size_t k = 0; count && k < SHARES; k++)
        scatter(words, k, w->call->out[k] + (w->window ? 0 : w->sent), count);
    if (count && w->window)
        w->window(w->call->context, 1, w->sent, count);
    w->sent += count;
}

static NOINLINE UNUSED void write_tag(work *w, shared_word *words, size_t count)
{
    if (count > TAG - w->tagged)
        count = TAG - w->tagged;
    for (size_t k = 0; count && k < SHARES; k++)
        scatter(words, k, w->call->tag[k] + w->tagged, count);
    w->tagged += count;
}
