#define CRYPTO_KEYBYTES ${key_bytes}
#define CRYPTO_NSECBYTES 0
#define CRYPTO_NPUBBYTES ${nonce_bytes}
#define CRYPTO_ABYTES ${tag_bytes}
#define CRYPTO_NOOVERLAP 1
