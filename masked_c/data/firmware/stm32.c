/* Clock, USART1 (PA9 sends, PA10 receives) and trigger of the STM32F0, F3 and F4. */
#include "firmware.h"

#if defined(FAMILY_STM32F4)
#define RCC 0x40023800u
#define RCC_CFGR REGISTER(RCC + 0x08)
#define RCC_PORT_CLOCKS REGISTER(RCC + 0x30)
#define RCC_APB2ENR REGISTER(RCC + 0x44)
#define PORT_A_CLOCK (1u << 0)
#define USART_CLOCK (1u << 4)
#define PORT_A 0x40020000u
#define USART 0x40011000u
#define USART_STATUS REGISTER(USART + 0x00)
#define USART_RECEIVED REGISTER(USART + 0x04)
#define USART_TO_SEND REGISTER(USART + 0x04)
#define USART_BRR REGISTER(USART + 0x08)
#define USART_CR1 REGISTER(USART + 0x0C)
#define CR1_UE (1u << 13)
#else
#define RCC 0x40021000u
#define RCC_CFGR REGISTER(RCC + 0x04)
#define RCC_PORT_CLOCKS REGISTER(RCC + 0x14)
#define RCC_APB2ENR REGISTER(RCC + 0x18)
#define PORT_A_CLOCK (1u << 17)
#define USART_CLOCK (1u << 14)
#define PORT_A 0x48000000u
#define USART 0x40013800u
#define USART_CR1 REGISTER(USART + 0x00)
#define USART_CR3 REGISTER(USART + 0x08)
#define USART_BRR REGISTER(USART + 0x0C)
#define USART_STATUS REGISTER(USART + 0x1C)
#define USART_RECEIVED REGISTER(USART + 0x24)
#define USART_TO_SEND REGISTER(USART + 0x28)
#define CR1_UE (1u << 0)
#define CR3_OVRDIS (1u << 12)
#endif

#if defined(FAMILY_STM32F0)
#define USART_FUNCTION 1u
#else
#define USART_FUNCTION 7u
#endif

#define RCC_CR REGISTER(RCC + 0x00)
#define CR_HSEON (1u << 16)
#define CR_HSERDY (1u << 17)
#define CR_HSEBYP (1u << 18)
#define CFGR_SW 0x3u
#define CFGR_SW_HSE 0x1u
#define CFGR_SWS 0xCu
#define CFGR_SWS_HSE 0x4u

#define PORT_MODER REGISTER(PORT_A + 0x00)
#define PORT_OSPEEDR REGISTER(PORT_A + 0x08)
#define PORT_PUPDR REGISTER(PORT_A + 0x0C)
#define PORT_AFRH REGISTER(PORT_A + 0x24)
#define MODE_OUTPUT 1u
#define MODE_ALTERNATE 2u
#define SPEED_HIGH 3u
#define PULL_UP 1u

#define CR1_RE (1u << 2)
#define CR1_TE (1u << 3)
#define STATUS_RXNE (1u << 5)
#define STATUS_TXE (1u << 7)

/* 230400 baud from 7.37 MHz. The Nano's 7.5 MHz makes it 1.7 % fast, which a UART bears. */
#define CLOCKS_PER_BIT 32u

static void set_field(volatile uint32_t *reg, unsigned index, unsigned width, uint32_t value)
{
    const unsigned shift = index * width;
    *reg = (*reg & ~(((1u << width) - 1) << shift)) | value << shift;
}

static void run_from_scope_clock(void)
{
    /* The bypass bit can be written only while the oscillator is off. */
    RCC_CR |= CR_HSEBYP;
    RCC_CR |= CR_HSEON;
    while (!(RCC_CR & CR_HSERDY)) {
    }
    RCC_CFGR = (RCC_CFGR & ~CFGR_SW) | CFGR_SW_HSE;
    while ((RCC_CFGR & CFGR_SWS) != CFGR_SWS_HSE) {
    }
}

void sharesmith_chip_init(void)
{
    run_from_scope_clock();
    RCC_PORT_CLOCKS |= PORT_A_CLOCK;
    RCC_APB2ENR |= USART_CLOCK;
    /* A peripheral takes two cycles to wake; reading back waits for that. */
    (void)RCC_APB2ENR;

    set_field(&PORT_OSPEEDR, TRIGGER_PIN, 2, SPEED_HIGH);
    set_field(&PORT_MODER, TRIGGER_PIN, 2, MODE_OUTPUT);
    for (unsigned pin = 9; pin <= 10; pin++) {
        set_field(&PORT_PUPDR, pin, 2, PULL_UP);
        set_field(&PORT_OSPEEDR, pin, 2, SPEED_HIGH);
        set_field(&PORT_AFRH, pin - 8, 4, USART_FUNCTION);
        set_field(&PORT_MODER, pin, 2, MODE_ALTERNATE);
    }

    USART_BRR = CLOCKS_PER_BIT;
#if defined(CR3_OVRDIS)
    /* An overrun would stop the receiver. The F4 clears its own on the next read. */
    USART_CR3 = CR3_OVRDIS;
#endif
    USART_CR1 = CR1_TE | CR1_RE;
    USART_CR1 = CR1_TE | CR1_RE | CR1_UE;
}

uint8_t sharesmith_receive_byte(void)
{
    while (!(USART_STATUS & STATUS_RXNE)) {
    }
    return (uint8_t)USART_RECEIVED;
}

void sharesmith_send_byte(uint8_t byte)
{
    while (!(USART_STATUS & STATUS_TXE)) {
    }
    USART_TO_SEND = byte;
}
