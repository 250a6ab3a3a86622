/* sharesmith_measured_call(a, b, c): the design between the two edges of the trigger.
 *
 * Whatever the harness left in a register, on the stack or on the bus would meet the design's
 * shares, so all of it is cleared first. These instructions exist on the M0 too. */

#if defined(FAMILY_SAM4S)
#define RAISE_REGISTER 0x400E0E30 /* PIO_SODR */
#define LOWER_REGISTER 0x400E0E34 /* PIO_CODR */
#define LOWER_VALUE (1 << TRIGGER_PIN)
#else
#if defined(FAMILY_STM32F4)
#define RAISE_REGISTER 0x40020018 /* GPIOA_BSRR */
#else
#define RAISE_REGISTER 0x48000018
#endif
#define LOWER_REGISTER RAISE_REGISTER
#define LOWER_VALUE (1 << (TRIGGER_PIN + 16))
#endif

#define SYSTICK_VALUE 0xE000E018
/* About 1,000 cycles, in which the supply forgets how the inputs were made. */
#define SETTLING_TURNS 300
#define CALL_CYCLES 3
#define LOWERING_CYCLES 5

    .syntax unified
    .thumb
    .text
    .balign 16
    .global sharesmith_measured_call
    .type sharesmith_measured_call, %function
sharesmith_measured_call:
    push {r3-r7, lr}
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    push {r4-r7}

    movs r3, #0
    mov r4, sp
    ldr r5, =sharesmith_design_stack
    subs r5, r4, r5
1:  stmia r5!, {r3}
    cmp r5, r4
    blo 1b

    mov r8, r3
    mov r9, r3
    mov r10, r3
    mov r11, r3
    mov r12, r3
    ldr r4, =SETTLING_TURNS
2:  subs r4, #1
    bne 2b

    ldr r6, =SYSTICK_VALUE
    ldr r7, =sharesmith_timer_at_edges
    ldr r6, [r6]
    str r6, [r7]
    movs r6, #0
    movs r7, #0
    ldr r4, =RAISE_REGISTER
    ldr r5, =1 << TRIGGER_PIN
    str r5, [r4]

    /* The scope starts a little after the edge, and the edge itself disturbs the supply. */
    .rept LEAD_CYCLES - CALL_CYCLES
    nop
    .endr
    bl DESIGN_FUNCTION
    .rept TRAIL_CYCLES - LOWERING_CYCLES
    nop
    .endr

    ldr r4, =LOWER_REGISTER
    ldr r5, =LOWER_VALUE
    str r5, [r4]
    ldr r6, =SYSTICK_VALUE
    ldr r7, =sharesmith_timer_at_edges
    ldr r6, [r6]
    str r6, [r7, #4]

    pop {r4-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    pop {r3-r7, pc}
    .ltorg
    .size sharesmith_measured_call, . - sharesmith_measured_call

#if defined(CIPHER)
/* The random callback. It uses no stack, and none of the registers that the design may keep. */
    .global sharesmith_copy_random
    .type sharesmith_copy_random, %function
sharesmith_copy_random:
    mov r12, r0
    ldr r0, [r0]
    cmp r2, #0
    beq 2f
1:  ldmia r0!, {r3}
    stmia r1!, {r3}
    subs r2, #1
    bne 1b
2:  movs r3, #0
    mov r2, r12
    str r0, [r2]
    bx lr
    .size sharesmith_copy_random, . - sharesmith_copy_random
#endif
