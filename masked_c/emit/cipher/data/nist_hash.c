int crypto_hash(unsigned char *out, const unsigned char *in, unsigned long long inlen);

int crypto_hash(unsigned char *out, const unsigned char *in, unsigned long long inlen)
{
    session s;
    int result = out ? check(in, inlen) : ${top}_BAD_ARGUMENT;
    if (result)
        return result;
    open_session(&s, in, NULL, (size_t)inlen);
    result = ${top}_hash_windowed(&s.call, window);
    if (!result)
        unmask(out, s.call.tag, TAG);
    close_session(&s);
    return result;
}
