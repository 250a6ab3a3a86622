#if defined(SHARESMITH_LOCK)
#define can_lock() 1
#else
/* Unprivileged code reads PRIMASK as zero, and its cpsid does nothing. */
PINNED int ${top}_can_lock(void);
__asm__(BEGIN(${top}_can_lock)
    ASM("mrs r1, primask; cpsid i; mrs r0, primask; msr primask, r1; bx lr")
END(${top}_can_lock));
#define can_lock ${top}_can_lock
#endif
