/* From reset to the command loop. No interrupt is ever enabled. */
#include "firmware.h"

extern uint32_t sharesmith_data_image[], sharesmith_data_start[], sharesmith_data_end[];
extern uint32_t sharesmith_bss_end[], sharesmith_stack_top[];

void sharesmith_reset(void)
{
    const uint32_t *image = sharesmith_data_image;
    uint32_t *word = sharesmith_data_start;
    while (word < sharesmith_data_end)
        *word++ = *image++;
    while (word < sharesmith_bss_end)
        *word++ = 0;
    sharesmith_chip_init();
    sharesmith_serve();
}

/* The host notices the silence, and resets the chip. */
static void halt(void)
{
    for (;;) {
    }
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {
    sharesmith_stack_top,
    {sharesmith_reset, halt, halt, halt, halt, halt, 0, 0, 0, 0, halt, halt, 0, halt, halt},
};
