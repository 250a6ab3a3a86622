int crypto_hash(unsigned char *out, const unsigned char *in, unsigned long long inlen);

int crypto_hash(unsigned char *out, const unsigned char *in, unsigned long long inlen)
{
    session s;
    if (too_long(inlen))
        return -1;
    open_session(&s, in, (size_t)inlen);
    ${top}_hash_windowed(&s.call, window);
    unmask(out, s.call.tag, TAG);
    close_session(&s);
    return 0;
}
