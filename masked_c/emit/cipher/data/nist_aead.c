int crypto_aead_encrypt(unsigned char *c, unsigned long long *clen, const unsigned char *m,
    unsigned long long mlen, const unsigned char *ad, unsigned long long adlen,
    const unsigned char *nsec, const unsigned char *npub, const unsigned char *k);
int crypto_aead_decrypt(unsigned char *m, unsigned long long *mlen, unsigned char *nsec,
    const unsigned char *c, unsigned long long clen, const unsigned char *ad,
    unsigned long long adlen, const unsigned char *npub, const unsigned char *k);

/* The bytes of the ciphertext that stand before the tag. */
static size_t tag_offset(size_t bytes)
{
    return ${tag_offset};
}

static int overlap(const void *one, size_t one_size, const void *other, size_t other_size)
{
    const uintptr_t distance = (uintptr_t)other - (uintptr_t)one;
    return one_size && other_size && (distance < one_size || 0 - distance < other_size);
}

/* Output may replace input only where that has been read for the last time. */
static int check_buffers(const unsigned char *to, unsigned long long to_bytes,
    const unsigned char *from, unsigned long long from_bytes,
    const unsigned char *ad, unsigned long long adlen)
{
    const int behind = ${in_place} && (uintptr_t)to <= (uintptr_t)from;
    int result = check(from, from_bytes);
    result = result ? result : check(to, to_bytes);
    result = result ? result : check(ad, adlen);
    if (result)
        return result;
    if (overlap(to, (size_t)to_bytes, ad, (size_t)adlen)
        || (!behind && overlap(to, (size_t)to_bytes, from, (size_t)from_bytes)))
        return ${top}_OVERLAP;
    return 0;
}

static void set_keys(session *s, ${top}_key *key, const unsigned char *k,
    const unsigned char *npub, const unsigned char *ad, unsigned long long adlen)
{
    ${top}_share_key(key, k, draw, NULL);
    s->call.key = key;
    s->call.nonce = npub;
    s->call.ad = ad;
    s->call.ad_bytes = (size_t)adlen;
}

int crypto_aead_encrypt(unsigned char *c, unsigned long long *clen, const unsigned char *m,
    unsigned long long mlen, const unsigned char *ad, unsigned long long adlen,
    const unsigned char *nsec, const unsigned char *npub, const unsigned char *k)
{
    const size_t bytes = (size_t)mlen, split = tag_offset(bytes);
    ${top}_key key;
    session s;
    int result;
    (void)nsec;
    if (clen)
        *clen = 0;
    if (!clen || !k)
        return ${top}_BAD_ARGUMENT;
    result = check_buffers(c, mlen + TAG, m, mlen, ad, adlen);
    if (result)
        return result;
    open_session(&s, m, c, bytes);
    set_keys(&s, &key, k, npub, ad, adlen);
    result = ${top}_encrypt_windowed(&s.call, window);
    if (!result) {
        for (size_t i = bytes; i > split; i--)
            c[i - 1 + TAG] = c[i - 1];
        unmask(c + split, s.call.tag, TAG);
        *clen = mlen + TAG;
    }
    ${top}_wipe_key(&key);
    close_session(&s);
    return result;
}

int crypto_aead_decrypt(unsigned char *m, unsigned long long *mlen, unsigned char *nsec,
    const unsigned char *c, unsigned long long clen, const unsigned char *ad,
    unsigned long long adlen, const unsigned char *npub, const unsigned char *k)
{
    const size_t bytes = (size_t)(clen - TAG);
    uint8_t tag[TAG];
    ${top}_key key;
    session s;
    int result;
    (void)nsec;
    if (mlen)
        *mlen = 0;
    if (!mlen || !k)
        return ${top}_BAD_ARGUMENT;
    result = clen < TAG ? ${top}_WRONG_TAG : check_buffers(m, clen - TAG, c, clen, ad, adlen);
    if (result)
        return result;
    open_session(&s, c, m, bytes);
    set_keys(&s, &key, k, npub, ad, adlen);
    s.split = tag_offset(bytes);
    s.gap = TAG;
    for (size_t i = 0; i < TAG; i++)
        tag[i] = c[s.split + i];
    s.call.expected_tag = tag;
    result = ${top}_decrypt_windowed(&s.call, window);
    for (size_t i = 0; result == ${top}_WRONG_TAG && i < bytes; i++)
        m[i] = 0;
    *mlen = result ? 0 : bytes;
    ${top}_wipe_key(&key);
    close_session(&s);
    return result;
}
