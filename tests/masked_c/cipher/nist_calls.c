/* Wrong calls of the NIST API, where size_t has 32 bits. Returns 0, or the line that failed. */
#include "masked_nist.c"

#define EXPECT(condition) do { if (!(condition)) return __LINE__; } while (0)
#define SEAL(c, m, mlen, ad, adlen) crypto_aead_encrypt(c, &got, m, mlen, ad, adlen, NULL, key, key)
#define OPEN(m, c, clen) crypto_aead_decrypt(m, &got, NULL, c, clen, NULL, 0, key, key)

static const unsigned char key[32] = "a key and a nonce";
static unsigned char plain[32] = "message", sealed[32], opened[32];
static unsigned draws;

void randombytes(unsigned char *bytes, unsigned long long count)
{
    while (count--)
        *bytes++ = (unsigned char)(draws++ * 0x9e3779b9u >> 24);
}

int check_nist(void)
{
    const unsigned long long wraps_to_7 = (1ull << 32) + 7;
    unsigned long long got = 1;
    unsigned one_pass;
    masked_key shared;
    EXPECT(SEAL(sealed, plain, wraps_to_7, NULL, 0) == masked_BAD_LENGTH && got == 0);
    EXPECT(SEAL(sealed, plain, -1ull, NULL, 0) == masked_BAD_LENGTH);
    EXPECT(SEAL(sealed, plain, 7, plain, wraps_to_7) == masked_BAD_LENGTH);
    EXPECT(SEAL(sealed, plain, 0xfffff000u, NULL, 0) == masked_BAD_LENGTH);
    EXPECT(OPEN(opened, sealed, wraps_to_7 + TAG) == masked_BAD_LENGTH);
    EXPECT(SEAL(NULL, plain, 7, NULL, 0) == masked_BAD_ARGUMENT);
    EXPECT(SEAL(sealed, NULL, 7, NULL, 0) == masked_BAD_ARGUMENT);
    EXPECT(SEAL(sealed, plain, 7, NULL, 1) == masked_BAD_ARGUMENT);
    EXPECT(crypto_aead_encrypt(sealed, &got, plain, 7, NULL, 0, NULL, NULL, key)
        == masked_BAD_ARGUMENT && got == 0);
    EXPECT(SEAL(plain + 1, plain, 7, NULL, 0) == masked_OVERLAP);
    EXPECT(SEAL(sealed, plain, 7, sealed + 3, 1) == masked_OVERLAP);
    EXPECT(OPEN(sealed + 1, sealed, 7 + TAG) == masked_OVERLAP);
#if defined(masked_MAX_BYTES)
    EXPECT(SEAL(sealed, plain, masked_MAX_BYTES + 1, NULL, 0) == masked_BAD_LENGTH && got == 0);
#endif
    EXPECT(plain[1] == 'e' && sealed[0] == 0);
#if defined(NOT_IN_PLACE)
    EXPECT(SEAL(plain, plain, 7, NULL, 0) == masked_OVERLAP);
#else
    /* Besides sharing its key, a good decryption draws twice as much as a forged one. */
    EXPECT(SEAL(sealed, plain, 7, NULL, 0) == 0 && got == 7 + TAG);
    sealed[0] ^= 1;
    draws = 0;
    EXPECT(OPEN(opened, sealed, 7 + TAG) == -1);
    one_pass = draws - (sizeof shared - sizeof *shared.share);
    sealed[0] ^= 1;
    draws = 0;
    EXPECT(OPEN(opened, sealed, 7 + TAG) == 0 && opened[6] == 'e');
    EXPECT(draws - (sizeof shared - sizeof *shared.share) == 2 * one_pass);
#endif
    return 0;
}
