/* What instrumented code calls, what any C may call, and a lock that only keeps count. */
typedef __SIZE_TYPE__ size_t;

unsigned __stack_chk_guard = 0x5eed;
void __stack_chk_fail(void) { __builtin_trap(); }
void __cyg_profile_func_enter(void *function, void *site) {}
void __cyg_profile_func_exit(void *function, void *site) {}
void __sanitizer_cov_trace_pc(void) {}
void __gcov_init(void *info) {}
void __gcov_exit(void) {}
void __gcov_merge_add(void *counters, unsigned count) {}
void __aeabi_unwind_cpp_pr0(void) {}
void __aeabi_unwind_cpp_pr1(void) {}
void abort(void) { __builtin_trap(); }

/* Its caller has pushed lr, and this restores it. */
__attribute__((naked)) void __gnu_mcount_nc(void)
{
    __asm__("mov r12, lr; push {r0}; ldr r0, [sp, #4]; mov lr, r0; pop {r0}; add sp, #4; bx r12");
}

void *memset(void *to, int byte, size_t size)
{
    while (size--)
        ((volatile char *)to)[size] = byte;
    return to;
}

void *memcpy(void *to, const void *from, size_t size)
{
    while (size--)
        ((volatile char *)to)[size] = ((const char *)from)[size];
    return to;
}

void __aeabi_memcpy4(void *to, const void *from, size_t size) { memcpy(to, from, size); }
void __aeabi_memclr4(void *to, size_t size) { memset(to, 0, size); }

/* The tests read this word, in the middle of their RAM. */
#define LOCKS (*(volatile unsigned long *)0x20001000)

unsigned long sharesmith_lock(void) { return LOCKS++; }
void sharesmith_unlock(unsigned long saved) { LOCKS = saved; }
