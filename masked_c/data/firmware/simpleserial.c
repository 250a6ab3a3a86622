/* SimpleSerial 2.1 frames: header, data and CRC-8, COBS-encoded and ended by a zero. */
#include "firmware.h"

#define CRC_POLYNOMIAL 0x4D
/* The first COBS byte, command, argument, length and CRC. */
#define REQUEST_OVERHEAD 5u

static uint8_t frame[255];

static uint8_t crc8(const uint8_t *bytes, unsigned length)
{
    uint32_t crc = 0;
    while (length--) {
        crc ^= *bytes++;
        for (unsigned bit = 0; bit < 8; bit++)
            crc = crc << 1 ^ (CRC_POLYNOMIAL & -(crc >> 7 & 1));
    }
    return (uint8_t)crc;
}

/* Decoding waits until the frame is whole: the UART holds one byte only. */
enum status sharesmith_receive_request(struct request *request)
{
    unsigned size = 0;
    for (;;) {
        const uint8_t byte = sharesmith_receive_byte();
        if (byte == 0 && size > 0)
            break;
        if (byte != 0 && size < sizeof frame)
            frame[size++] = byte;
    }

    unsigned zero = 0;
    while (zero < size) {
        const unsigned distance = frame[zero];
        frame[zero] = 0;
        zero += distance;
    }
    if (zero != size)
        return STATUS_STRAY_ZERO;
    if (size < REQUEST_OVERHEAD || frame[3] != size - REQUEST_OVERHEAD)
        return STATUS_BAD_LENGTH;
    if (crc8(frame + 1, size - 2) != frame[size - 1])
        return STATUS_BAD_CRC;
    request->command = frame[1];
    request->argument = frame[2];
    request->length = frame[3];
    request->data = frame + 4;
    return STATUS_OK;
}

/* This overwrites the request's data. */
void sharesmith_send_reply(uint8_t kind, const void *data, uint8_t length)
{
    const uint8_t *bytes = data;
    const unsigned end = length + 4u;
    frame[1] = kind;
    frame[2] = length;
    for (unsigned i = 0; i < length; i++)
        frame[3 + i] = bytes[i];
    frame[end - 1] = crc8(frame + 1, end - 2);
    frame[end] = 0;

    for (unsigned i = 1, zero = 0; i <= end; i++) {
        if (frame[i] == 0) {
            frame[zero] = (uint8_t)(i - zero);
            zero = i;
        }
    }
    for (unsigned i = 0; i <= end; i++)
        sharesmith_send_byte(frame[i]);
}
