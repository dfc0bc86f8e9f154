/* CRC-32 as the textbooks give it, which shares nothing with the runtime's. */
#include <stddef.h>
#include <stdint.h>

uint32_t plain_crc32(const void *data, size_t bytes) {
    static uint32_t table[256];
    for (uint32_t byte = 0; !table[255]; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] / 2 ^ table[byte] % 2 * 0xEDB88320u;
    }
    uint32_t crc = ~0u;
    for (const uint8_t *next = data; bytes--;) crc = crc >> 8 ^ table[(uint8_t)(crc ^ *next++)];
    return ~crc;
}
