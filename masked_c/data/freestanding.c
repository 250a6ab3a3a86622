/* What GCC may call even in freestanding code. A design's own definitions take precedence. */
#include <stddef.h>

__attribute__((weak)) void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile unsigned char *)to)[i] = ((const unsigned char *)from)[i];
    return to;
}

__attribute__((weak)) void *memset(void *to, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile unsigned char *)to)[i] = (unsigned char)byte;
    return to;
}

#if defined(SHARESMITH_LOCK)
#include <stdint.h>

/* The proof stands in for these, so their bodies never run. */
__attribute__((weak)) uint32_t sharesmith_lock(void)
{
    return 0;
}

__attribute__((weak)) void sharesmith_unlock(uint32_t saved)
{
    (void)saved;
}
#endif
