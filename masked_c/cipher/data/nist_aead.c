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
    (void)nsec;
    if (too_long(mlen) || too_long(adlen))
        return -1;
    open_session(&s, m, bytes);
    set_keys(&s, &key, k, npub, ad, adlen);
    s.to = c;
    ${top}_encrypt_windowed(&s.call, window);
    for (size_t i = bytes; i > split; i--)
        c[i - 1 + TAG] = c[i - 1];
    unmask(c + split, s.call.tag, TAG);
    *clen = mlen + TAG;
    ${top}_wipe_key(&key);
    close_session(&s);
    return 0;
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
    *mlen = 0;
    if (clen < TAG || too_long(clen) || too_long(adlen))
        return -1;
    open_session(&s, c, bytes);
    set_keys(&s, &key, k, npub, ad, adlen);
    s.split = tag_offset(bytes);
    s.gap = TAG;
    for (size_t i = 0; i < TAG; i++)
        tag[i] = c[s.split + i];
    s.call.expected_tag = tag;
    /* The first pass only checks the tag, so that no forged plaintext is ever unmasked. */
    result = ${top}_decrypt_windowed(&s.call, window);
    s.to = m;
    if (!result && bytes)
        result = ${top}_decrypt_windowed(&s.call, window);
    for (size_t i = 0; result && i < bytes; i++)
        m[i] = 0;
    *mlen = result ? 0 : bytes;
    ${top}_wipe_key(&key);
    close_session(&s);
    return result;
}
