
/* Leaves a sharing of the zero key, which an operation cannot tell from any other key. */
static inline void ${top}_wipe_key(${top}_key *key)
{
    for (size_t share = 0; share < ${key_shares}; share++)
        for (size_t word = 0; word < ${key_words}; word++)
            ((volatile uint32_t *)key->share[share])[word] = 0;
}

/* Sets share 0, once the others hold random words. */
static inline void ${top}_complete_key(${top}_key *key, const uint8_t *bytes)
{
    for (size_t word = 0; word < ${key_words}; word++) {
        key->share[0][word] = 0;
        for (size_t share = 1; share != ${key_shares}; share++)
            key->share[0][word] ^= key->share[share][word];
    }
    for (size_t i = 0; i < ${key_bytes}; i++)
        key->share[0][i / 4] ^= (uint32_t)bytes[i] << 8 * (i % 4);
}

/* Shares a key. This handles the key in the clear: call it where no attacker measures. */
static inline void ${top}_share_key(
    ${top}_key *key, const uint8_t *bytes, ${top}_random *random, void *context)
{
    for (size_t share = 1; share != ${key_shares}; share++)
        random(context, key->share[share], ${key_words});
    ${top}_complete_key(key, bytes);
}

/* The same for a generator that can fail. Unless it returns 0, key is as it was. */
static inline int ${top}_try_share_key(
    ${top}_key *key, const uint8_t *bytes, ${top}_try_random *try_random, void *context)
{
    ${top}_key draft;
    int failed = 0;
    if (!key || !bytes || (${key_shares} > 1 && !try_random))
        return ${top}_BAD_ARGUMENT;
    for (size_t share = 1; !failed && share != ${key_shares}; share++)
        failed = try_random(context, draft.share[share], ${key_words});
    if (!failed) {
        ${top}_complete_key(&draft, bytes);
        *key = draft;
    }
    ${top}_wipe_key(&draft);
    return failed ? ${top}_NO_RANDOMNESS : 0;
}

