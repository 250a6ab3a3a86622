/* Takes message, associated data, key and nonce in hex. Prints the NIST output, and checks more. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"
#include "masked.h"

typedef unsigned char byte;
typedef unsigned long long length;

int crypto_hash(byte *, const byte *, length);
int crypto_aead_encrypt(
    byte *, length *, const byte *, length, const byte *, length, const byte *, const byte *,
    const byte *);
int crypto_aead_decrypt(
    byte *, length *, byte *, const byte *, length, const byte *, length, const byte *,
    const byte *);

void randombytes(byte *bytes, length count)
{
    while (count--)
        *bytes++ = (byte)rand();
}

/* No byte to spare, and NULL for none, so that the sanitizers see any stray access. */
static byte *copy(const byte *from, size_t size, size_t room)
{
    byte *to = room ? malloc(room) : NULL;
    for (size_t i = 0; i < room; i++)
        to[i] = i < size ? from[i] : 0xa5;
    return to;
}

static byte *parse(char *hex, size_t *size)
{
    *size = strlen(hex) / 2;
    byte *bytes = copy(NULL, 0, *size);
    for (size_t i = 0; i < *size; i++)
        sscanf(hex + 2 * i, "%2hhx", bytes + i);
    return bytes;
}

#ifdef CRYPTO_ABYTES
static int same(const byte *first, const byte *second, size_t size)
{
    return !size || !memcmp(first, second, size);
}

static int all_zero(const byte *bytes, size_t size)
{
    while (size && !bytes[size - 1])
        size--;
    return !size;
}

static void draw(void *context, uint32_t *words, size_t count)
{
    ++*(int *)context;
    randombytes((byte *)words, 4 * count);
}

static void check_nist(
    const byte *m, size_t size, const byte *ad, size_t ad_size, const byte *key, const byte *nonce,
    byte *c)
{
    const size_t sealed = size + CRYPTO_ABYTES;
    byte *back = copy(NULL, 0, size), *both = copy(m, size, sealed);
    length got;
    assert(!crypto_aead_decrypt(back, &got, NULL, c, sealed, ad, ad_size, nonce, key));
    assert(got == size && same(back, m, size));

    assert(!crypto_aead_encrypt(both, &got, both, size, ad, ad_size, NULL, nonce, key));
    assert(got == sealed && same(both, c, sealed));
    assert(!crypto_aead_decrypt(both, &got, NULL, both, sealed, ad, ad_size, nonce, key));
    assert(same(both, m, size));

    c[sealed / 2] ^= 1;
    assert(crypto_aead_decrypt(back, &got, NULL, c, sealed, ad, ad_size, nonce, key) == -1);
    assert(got == 0 && all_zero(back, size));
    c[sealed / 2] ^= 1;
    assert(crypto_aead_decrypt(back, &got, NULL, c, CRYPTO_ABYTES - 1, ad, 0, nonce, key) == -1);
    free(back);
    free(both);
}

static void check_shared(const byte *m, size_t size, const byte *key_bytes, const byte *nonce)
{
    masked_key key, before;
    masked_call call = {0};
    byte tag[CRYPTO_ABYTES] = {0};
    const size_t key_shares = sizeof key.share / sizeof *key.share;
    int draws = 0;
    masked_share_key(&key, key_bytes, draw, &draws);
    before = key;
    call.key = &key;
    call.nonce = nonce;
    call.bytes = size;
    call.expected_tag = tag;
    call.random = draw;
    call.context = &draws;
    for (size_t k = 0; k < masked_SHARES; k++) {
        call.in[k] = call.out[k] = copy(m, size, size);
        call.tag[k] = copy(NULL, 0, sizeof tag);
    }
    assert(!masked_encrypt(&call));
    assert(masked_SHARES == 1 ? !draws : draws);
    for (size_t k = 0; key_shares > 1 && k < key_shares; k++)
        assert(memcmp(key.share[k], before.share[k], sizeof key.share[k]));
    for (size_t k = 0; k < masked_SHARES; k++)
        for (size_t i = 0; i < sizeof tag; i++)
            tag[i] ^= call.tag[k][i];
    assert(!masked_decrypt(&call));
    assert(!masked_encrypt(&call));
    tag[sizeof tag - 1] ^= 0x80;
    assert(masked_decrypt(&call) == -1);
    for (size_t k = 0; k < masked_SHARES; k++) {
        assert(all_zero(call.out[k], size));
        free(call.out[k]);
        free(call.tag[k]);
    }
    masked_wipe_key(&key);
    assert(all_zero((byte *)&key, sizeof key));
}
#endif

int main(int count, char **arguments)
{
    size_t size, ad_size, unused;
    assert(count == 5);
    byte *m = parse(arguments[1], &size), *ad = parse(arguments[2], &ad_size);
    byte *key = parse(arguments[3], &unused), *nonce = parse(arguments[4], &unused);
#ifdef CRYPTO_ABYTES
    length written;
    byte *out = copy(NULL, 0, size + CRYPTO_ABYTES);
    assert(!crypto_aead_encrypt(out, &written, m, size, ad, ad_size, NULL, nonce, key));
    check_nist(m, size, ad, ad_size, key, nonce, out);
    check_shared(m, size, key, nonce);
#else
    const length written = CRYPTO_BYTES;
    byte *out = copy(NULL, 0, CRYPTO_BYTES);
    assert(!crypto_hash(out, m, size));
#endif
    for (size_t i = 0; i < written; i++)
        printf("%02x", out[i]);
    free(m);
    free(ad);
    free(key);
    free(nonce);
    free(out);
    return 0;
}
