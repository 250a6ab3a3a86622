#if !defined(__GNUC__) || defined(__CC_ARM) || defined(__ICCARM__) || defined(__TI_ARM__) \
    || defined(__ARMEB__)
#error "The proved code needs GCC or Clang, and a little-endian Cortex-M. For portable code, which leaks through transitions, define SHARESMITH_PORTABLE and build ${top}.c."
#endif

#include <stdint.h>

#if defined(__clang__)
#pragma clang diagnostic ignored "-Woverlength-strings"
#endif

/* Both C files define these functions, and the linker keeps one of each. */
#define EXPORTED __attribute__((weak))
#define PINNED extern __attribute__((visibility("hidden")))

/* The linker merges this group only within one design, so a second design is a link error. */
__asm__(".ifndef ${mark}\n"
    ".pushsection .rodata.${mark},\"aG\",%progbits,${mark},comdat\n"
    ".globl ${mark}\n${mark}:\n"
    ".globl ${clash}\n${clash}:\n"
    ".popsection\n.endif\n");

#if defined(SHARESMITH_LOCK)
uint32_t sharesmith_lock(void);
void sharesmith_unlock(uint32_t saved);
#define HELD(call) \
    do { const uint32_t saved = sharesmith_lock(); call; sharesmith_unlock(saved); } while (0)
#else
#define HELD(call) call
#endif

/* The compiler gives no source lines here, so each line names itself in a mapping symbol. */
#define QUOTED(text) #text
#define NUMBER(line) QUOTED(line)
#define ASM(code) ".set $$t.${top}_cortex_m.c." NUMBER(__LINE__) ", .\n" code "\n"

#if defined(__ARM_FEATURE_BTI_DEFAULT)
#define LANDING "bti\n"
#else
#define LANDING
#endif

/* With -flto, both C files may reach the assembler as one. */
#define BEGIN(name) \
    ".ifndef " #name "\n.pushsection .text." #name ",\"axG\",%progbits," #name ",comdat\n" \
    ".syntax unified\n.thumb\n.balign 4\n.weak " #name "\n.hidden " #name "\n" \
    ".type " #name ",%function\n.thumb_func\n" #name ":\n" LANDING
#define END(name) ".size " #name ", . - " #name "\n.popsection\n.endif\n"
