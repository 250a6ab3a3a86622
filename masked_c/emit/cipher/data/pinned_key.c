/*
 * Refreshes the key and copies it, in one critical section: another task sees all of that or none.
 * No word here depends on more than one share of the key.
 */
PINNED void ${top}_take_key(shared_word *copy, ${top}_key *key, const uint32_t *masks);
__asm__(BEGIN(${top}_take_key)
    ENTER
    ASM("push {r4-r7}; movs r6, #${key_words}; lsls r7, r6, #2")
    ASM("1: movs r5, #0; push {r1}")
${mask_shares}
    ASM("ldr r3, [r1]; eors r3, r5; str r3, [r1]; stmia r0!, {r3}")
    ASM("pop {r1}; adds r1, #4; subs r6, #1; bne 1b; pop {r4-r7}")
    LEAVE
END(${top}_take_key));
