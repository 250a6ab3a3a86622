/* Clock, UART0 (PA9 receives, PA10 sends) and trigger of the SAM4S. */
#include "firmware.h"

#define WDT_MR REGISTER(0x400E1454u)
#define MR_WDDIS (1u << 15)

#define EEFC_FMR REGISTER(0x400E0A00u)

#define PMC 0x400E0400u
#define PMC_PCER0 REGISTER(PMC + 0x10)
#define CKGR_MOR REGISTER(PMC + 0x20)
#define PMC_MCKR REGISTER(PMC + 0x30)
#define PMC_SR REGISTER(PMC + 0x68)
#define CLOCK_UART0 (1u << 8)
#define CLOCK_PIOA (1u << 11)
#define MOR_MOSCXTEN (1u << 0)
#define MOR_MOSCXTBY (1u << 1)
#define MOR_KEY (0x37u << 16)
#define MOR_MOSCSEL (1u << 24)
#define MCKR_CSS 0x03u
#define MCKR_CSS_SLOW 0x00u
#define MCKR_CSS_MAIN 0x01u
#define MCKR_PRES 0x70u
#define SR_MCKRDY (1u << 3)
#define SR_MOSCSELS (1u << 16)

#define PIOA 0x400E0E00u
#define PIO_PER REGISTER(PIOA + 0x00)
#define PIO_PDR REGISTER(PIOA + 0x04)
#define PIO_OER REGISTER(PIOA + 0x10)
#define PIO_CODR REGISTER(PIOA + 0x34)
#define PIO_PUDR REGISTER(PIOA + 0x60)
#define PIO_ABCDSR1 REGISTER(PIOA + 0x70)
#define PIO_ABCDSR2 REGISTER(PIOA + 0x74)
#define UART_PINS (1u << 9 | 1u << 10)

#define UART 0x400E0600u
#define UART_CR REGISTER(UART + 0x00)
#define UART_MR REGISTER(UART + 0x04)
#define UART_SR REGISTER(UART + 0x14)
#define UART_RHR REGISTER(UART + 0x18)
#define UART_THR REGISTER(UART + 0x1C)
#define UART_BRGR REGISTER(UART + 0x20)
#define CR_RESET_BOTH (1u << 2 | 1u << 3)
#define CR_ENABLE_BOTH (1u << 4 | 1u << 6)
#define MR_NO_PARITY (4u << 9)
#define SR_RXRDY (1u << 0)
#define SR_TXRDY (1u << 1)

/* 16 clocks a bit times this gives 230400 baud from 7.37 MHz. */
#define BAUD_DIVISOR 2u

static void await_clock(uint32_t flag)
{
    while (!(PMC_SR & flag)) {
    }
}

/* The master clock's fields must change one at a time. */
static void set_master_clock(uint32_t field, uint32_t value)
{
    PMC_MCKR = (PMC_MCKR & ~field) | value;
    await_clock(SR_MCKRDY);
}

static void run_from_scope_clock(void)
{
    set_master_clock(MCKR_CSS, MCKR_CSS_SLOW);
    set_master_clock(MCKR_PRES, 0);
    CKGR_MOR = (CKGR_MOR & ~MOR_MOSCXTEN) | MOR_KEY | MOR_MOSCXTBY | MOR_MOSCSEL;
    await_clock(SR_MOSCSELS);
    set_master_clock(MCKR_CSS, MCKR_CSS_MAIN);
}

void sharesmith_chip_init(void)
{
    WDT_MR = MR_WDDIS;
    run_from_scope_clock();
    /* No wait state, and no loop optimisation: it would misalign the traces. */
    EEFC_FMR = 0;
    PMC_PCER0 = CLOCK_UART0 | CLOCK_PIOA;

    PIO_CODR = 1u << TRIGGER_PIN;
    PIO_PUDR = 1u << TRIGGER_PIN;
    PIO_OER = 1u << TRIGGER_PIN;
    PIO_PER = 1u << TRIGGER_PIN;

    UART_CR = CR_RESET_BOTH;
    UART_BRGR = BAUD_DIVISOR;
    UART_MR = MR_NO_PARITY;
    UART_CR = CR_ENABLE_BOTH;
    PIO_ABCDSR1 &= ~UART_PINS;
    PIO_ABCDSR2 &= ~UART_PINS;
    PIO_PDR = UART_PINS;
}

uint8_t sharesmith_receive_byte(void)
{
    while (!(UART_SR & SR_RXRDY)) {
    }
    return (uint8_t)UART_RHR;
}

void sharesmith_send_byte(uint8_t byte)
{
    while (!(UART_SR & SR_TXRDY)) {
    }
    UART_THR = byte;
}
