/* A storage and an accelerator. The second reads weights as docs/runtime-image.md says. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "../../firmware/src/kernels/kernels.h"
#include "harness.h"

/* Until the wait, the buffer holds rubbish, as it may during a transfer. */
static void start(void *user, uint64_t offset, void *buffer, size_t bytes) {
    mock *self = user;
    assert(!self->buffer);
    self->buffer = memset(buffer, 0xFF, bytes);
    self->offset = offset;
    self->bytes = bytes;
    if (self->logs) fprintf(stderr, "start %llu %zu\n", (unsigned long long)offset, bytes);
}

static ptrdiff_t wait_for_read(void *user) {
    mock *self = user;
    uint8_t *buffer = self->buffer;
    const bool faulty = ++self->calls == self->fails_at;
    assert(buffer);
    self->buffer = NULL;
    if (self->logs) fputs("wait\n", stderr);
    if (self->offset > self->image_bytes) return 0;
    const size_t left = self->image_bytes - self->offset;
    const size_t bytes = self->bytes < left ? self->bytes : left;
    memcpy(buffer, self->image + self->offset, bytes);
    if (!faulty) return (ptrdiff_t)bytes;
    if (self->fault == FLIPPED_BIT) buffer[self->calls * 997 % bytes] ^= 4;
    return self->fault == READ_ERROR ? -1 : (ptrdiff_t)bytes - (self->fault == SHORT_READ);
}

piq_pager mock_pager(mock *self, size_t buffer_bytes) {
    return (piq_pager){.start = start,
                       .wait = wait_for_read,
                       .user = self,
                       .buffers = {guarded(buffer_bytes), guarded(buffer_bytes)},
                       .buffer_bytes = buffer_bytes};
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
    const piq_page *pages =
        (const piq_page *)(self->image + 64 * ((const piq_header *)self->image)->page_table);
    const uint32_t chunk_bytes = 64 * matrix->bits;
    const size_t group_bytes = (columns + 31) / 32 * chunk_bytes + (columns + 255) / 256 * 32;
    assert(rows >= matrix->rows && columns == matrix->columns);
    if (rows > matrix->rows &&
        !multiply(user, tensor + 1, rows - matrix->rows, columns, activations, sums + matrix->rows))
        return false;
    for (uint32_t row = 0; row < matrix->rows; row++) {
        const uint8_t *block = self->image +
                               64 * (size_t)pages[matrix->data + row / matrix->page_rows].line +
                               row % matrix->page_rows / 16 * group_bytes;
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

static float round_input(void *user, const float *x, const float *gains, bool hadamard,
                         uint32_t columns, int8_t *activations) {
    static float vector[PIQ_MAX_COLUMNS];
    static int8_t codes[PIQ_MAX_COLUMNS];
    static int32_t sums[PIQ_MAX_COLUMNS / PIQ_BLOCK];
    const piq_kernel_set *kernels = piq_find_kernels("scalar");
    ((mock *)user)->roundings++;
    for (uint32_t i = 0; i < columns; i++) vector[i] = gains ? x[i] * gains[i] : x[i];
    if (hadamard) kernels->hadamard(vector, columns);
    const float step = kernels->round(codes, sums, vector, columns);
    assert((uintptr_t)activations % 4 == 0);
    memcpy(activations, codes, piq_round_up(columns, 4));
    return step;
}

piq_accelerator mock_accelerator(mock *self, bool rounds) {
    return (piq_accelerator){multiply, self, rounds ? round_input : NULL, 0};
}
