#define CRYPTO_BYTES ${tag_bytes}
