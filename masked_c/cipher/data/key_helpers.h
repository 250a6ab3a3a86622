
/* Shares a key. This handles the key in the clear: call it where no attacker measures. */
static inline void ${top}_share_key(
    ${top}_key *key, const uint8_t *bytes, ${top}_random *random, void *context)
{
    for (size_t word = 0; word < ${key_words}; word++)
        key->share[0][word] = 0;
    for (size_t share = 1; share != ${key_shares}; share++) {
        random(context, key->share[share], ${key_words});
        for (size_t word = 0; word < ${key_words}; word++)
            key->share[0][word] ^= key->share[share][word];
    }
    for (size_t i = 0; i < ${key_bytes}; i++)
        key->share[0][i / 4] ^= (uint32_t)bytes[i] << 8 * (i % 4);
}

static inline void ${top}_wipe_key(${top}_key *key)
{
    for (size_t share = 0; share < ${key_shares}; share++)
        for (size_t word = 0; word < ${key_words}; word++)
            ((volatile uint32_t *)key->share[share])[word] = 0;
}

