/* A storage and an accelerator. The second reads weights as docs/runtime-image.md says. */
#include <assert.h>
#include <math.h>
#include <string.h>

#include "harness.h"

static const void *fetch(void *user, uint64_t offset, size_t bytes) {
    mock *self = user;
    assert(bytes <= self->window_bytes);
    if (++self->calls == self->fails_at || offset + bytes > self->image_bytes) return NULL;
    memset(self->window, 0xFF, self->window_bytes);
    return memcpy(self->window + (guard_the_start ? 0 : self->window_bytes - bytes),
                  self->image + offset, bytes);
}

piq_storage mock_storage(mock *self, size_t window_bytes) {
    self->window = guarded(self->window_bytes = window_bytes);
    return (piq_storage){fetch, window_bytes, self};
}

static double half_at(const uint8_t *bytes) {
    const int bits = bytes[0] | bytes[1] << 8, exponent = bits >> 10 & 31, fraction = bits & 1023;
    return (bits >> 15 ? -1 : 1) *
           (exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24));
}

static int stored_value(const uint8_t *chunk, uint32_t bits, uint32_t lane, uint32_t column) {
    const uint32_t fields = bits == 2   ? 4
                            : bits <= 4 ? 2
                                        : 1,
                   quad = column / 4, index = quad / fields;
    uint32_t line[8];
    for (uint32_t i = 0; i < bits; i++) memcpy(&line[i], chunk + 64 * i + 4 * lane, 4);
    const uint32_t *three = line + index / 4 * 3, s = bits / 3;
    const uint32_t word = bits % 3        ? line[index]
                          : index % 4 < 3 ? three[index % 4]
                                          : three[0] >> 3 * s ^ three[1] >> 2 * s ^ three[2] >> s;
    const int value =
        word >> (8 * (column % 4) + quad % fields * (8 / fields)) & ((1u << bits) - 1);
    return bits == 8 ? (int8_t)value : value;
}

static bool multiply(void *user, uint32_t tensor, uint32_t rows, uint32_t columns,
                     const int8_t *activations, float *sums) {
    mock *self = user;
    const piq_tensor *matrix = (const piq_tensor *)(self->image + 256) + tensor;
    const uint32_t chunk_bytes = 64 * matrix->bits;
    const size_t group_bytes = (columns + 31) / 32 * chunk_bytes + (columns + 255) / 256 * 32;
    assert(rows == matrix->rows && columns == matrix->columns);
    for (uint32_t row = 0; row < rows; row++) {
        const uint8_t *block = self->image + 64 * (size_t)matrix->data + row / 16 * group_bytes;
        double sum = 0;
        for (uint32_t start = 0; start < columns; start += 256) {
            const uint32_t count = piq_min(256, columns - start);
            const uint8_t *scales = block + (count + 31) / 32 * chunk_bytes;
            int halves = 0;
            for (uint32_t c = 0; c < count; c++) {
                const int value =
                    stored_value(block + c / 32 * chunk_bytes, matrix->bits, row % 16, c % 32);
                halves +=
                    (2 * (matrix->has_levels ? matrix->levels[value] : value) - matrix->offset) *
                    activations[start + c];
            }
            sum += halves * half_at(scales + 2 * (row % 16)) / 2;
            block = scales + 32;
        }
        sums[row] = (float)sum;
    }
    return ++self->calls != self->fails_at;
}

piq_accelerator mock_accelerator(mock *self) { return (piq_accelerator){multiply, self}; }
