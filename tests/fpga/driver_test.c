/* The driver against registers that only pretend: bad images, buffers and hardware.
 * Usage: driver_test IMAGE FINGERPRINT. The image has one job of 100 x 300, for matrix 0. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "piq_fpga.h"

enum { ROWS = 100, COLUMNS = 300 };

static struct {
    uint32_t identity, design, error, next_error, jobs, flushes, interrupts, vectors_high;
    size_t flushed_bytes;
    bool busy, done, hangs, resets;
} device;

static uint32_t read_register(void *user, uint32_t offset) {
    (void)user;
    if (offset == PIQ_FPGA_IDENTITY) return device.identity;
    if (offset == PIQ_FPGA_DESIGN) return device.design;
    assert(offset == PIQ_FPGA_STATUS);
    return (uint32_t)device.busy << PIQ_FPGA_STATUS_BUSY_SHIFT |
           (uint32_t)device.done << PIQ_FPGA_STATUS_DONE_SHIFT |
           device.error << PIQ_FPGA_STATUS_ERROR_SHIFT;
}

static void write_register(void *user, uint32_t offset, uint32_t value) {
    (void)user;
    if (offset == PIQ_FPGA_INTERRUPTS) device.interrupts = value;
    if (offset == PIQ_FPGA_VECTORS_HIGH) device.vectors_high = value;
    if (offset != PIQ_FPGA_COMMAND) return;
    if (value >> PIQ_FPGA_COMMAND_ACKNOWLEDGE_SHIFT & 1) device.done = false;
    if (value >> PIQ_FPGA_COMMAND_RECOVER_SHIFT & 1) device.error = 0;
    if (value >> PIQ_FPGA_COMMAND_ABORT_SHIFT & 1) device.error = PIQ_FPGA_ERROR_ABORTED;
    if (value >> PIQ_FPGA_COMMAND_SUBMIT_SHIFT & 1) {
        assert(!device.error && !device.busy && device.interrupts && device.vectors_high == 1);
        device.jobs++;
        device.busy = true;
    }
}

static bool wait_for_device(void *user) {
    (void)user;
    if (device.hangs) return false;
    device.busy = false;
    if (device.resets) device.interrupts = device.vectors_high = 0;
    device.done = !device.resets && !device.next_error;
    device.error = device.next_error;
    device.next_error = 0;
    return true;
}

static void count_flush(void *user, const void *data, size_t bytes) {
    (void)user, (void)data;
    device.flushed_bytes = bytes;
    device.flushes++;
}

static piq_status multiply(piq_fpga *fpga, uint32_t tensor, uint32_t rows, uint32_t columns) {
    int8_t *activations = calloc(columns, 1);
    float *sums = malloc(rows * sizeof *sums);
    const piq_status status = piq_fpga_multiply(fpga, tensor, rows, columns, activations, sums);
    free(activations), free(sums);
    return status;
}

static void test_ports(const piq_fpga_port *good, const uint8_t *image, size_t bytes) {
    piq_fpga fpga;
#define OPEN_WITH(change, status)                                    \
    do {                                                             \
        piq_fpga_port port = *good;                                  \
        change;                                                      \
        assert(piq_fpga_open(&fpga, &port, image, bytes) == status); \
    } while (0)
    OPEN_WITH(port.read = NULL, PIQ_ERROR_ARGUMENT);
    OPEN_WITH(port.vector_bytes--, PIQ_ERROR_BUFFER);
    OPEN_WITH(port.vectors_address += 4, PIQ_ERROR_MISALIGNED);
    OPEN_WITH(port.weights_address += 64, PIQ_ERROR_MISALIGNED);
    OPEN_WITH(port.weights_address = 0xFFFFF000u, PIQ_ERROR_MISALIGNED);
    OPEN_WITH(device.design ^= 1, PIQ_ERROR_VERSION);
    assert(multiply(&fpga, 0, ROWS, COLUMNS) == PIQ_ERROR_ARGUMENT);
    OPEN_WITH((device.design ^= 1, device.identity = 0), PIQ_ERROR_ACCELERATOR);
    OPEN_WITH(device.identity = PIQ_FPGA_IDENTITY_WORD, PIQ_OK);
}

static void test_failures(piq_fpga *fpga) {
    assert(device.flushed_bytes == fpga->header->vector_bytes);
    device.flushes = 0;
    assert(multiply(fpga, 0, ROWS, COLUMNS) == PIQ_OK && device.jobs == 1 && device.flushes == 2);
    assert(multiply(fpga, 1, ROWS, COLUMNS) == PIQ_ERROR_ARGUMENT);
    assert(multiply(fpga, 0, ROWS + 1, COLUMNS) == PIQ_ERROR_ARGUMENT);
    assert(multiply(fpga, 0, ROWS, COLUMNS - 1) == PIQ_ERROR_ARGUMENT);

    device.next_error = PIQ_FPGA_ERROR_WRITE;
    assert(multiply(fpga, 0, ROWS, COLUMNS) == PIQ_ERROR_ACCELERATOR);
    assert(strstr(piq_fpga_error_text(fpga->error), "a write"));
    assert(multiply(fpga, 0, ROWS, COLUMNS) == PIQ_OK);

    device.resets = true;
    assert(multiply(fpga, 0, ROWS, COLUMNS) == PIQ_ERROR_ACCELERATOR);
    assert(strstr(piq_fpga_error_text(fpga->error), "reset"));
    device.resets = false;
    assert(multiply(fpga, 0, ROWS, COLUMNS) == PIQ_OK);

    device.hangs = true;
    for (int i = 0; i < 2; i++) assert(multiply(fpga, 0, ROWS, COLUMNS) == PIQ_ERROR_ACCELERATOR);
    device.hangs = false;
    assert(multiply(fpga, 0, ROWS, COLUMNS) == PIQ_OK);
}

static void test_damage(const piq_fpga_port *port, uint8_t *image, size_t bytes) {
    piq_fpga fpga;
    piq_fpga_header *header = (piq_fpga_header *)image;
    const uint32_t directory = header->directory_bytes, checksum = header->checksum;
    assert(piq_fpga_check(image, bytes) == PIQ_OK);
    assert(piq_fpga_check(image, bytes - 1) == PIQ_ERROR_TRUNCATED);
    assert(piq_fpga_open(&fpga, port, image, directory - 1) == PIQ_ERROR_TRUNCATED);
    assert(piq_fpga_open(&fpga, port, image + 1, bytes - 1) == PIQ_ERROR_MISALIGNED);
    image[bytes / 2] ^= 1;
    assert(piq_fpga_check(image, bytes) == PIQ_ERROR_CHECKSUM);

    for (uint32_t bit = 0; bit < 8 * directory; bit++) {
        image[bit / 8] ^= 1 << bit % 8;
        assert(piq_fpga_open(&fpga, port, image, directory) != PIQ_OK);
        /* With a right checksum it may open, and must then stay inside its buffers. */
        header->checksum = piq_crc32(image + 12, directory - 12);
        if (piq_fpga_open(&fpga, port, image, directory) == PIQ_OK)
            (void)multiply(&fpga, 0, ROWS, COLUMNS);
        image[bit / 8] ^= 1 << bit % 8;
        header->checksum = checksum;
    }
}

int main(int argc, char **argv) {
    static uint32_t words[1 << 16];
    assert(argc == 3);
    FILE *file = fopen(argv[1], "rb");
    const size_t bytes = fread(words, 1, sizeof words, file);
    fclose(file);
    const piq_fpga_header *header = (const piq_fpga_header *)words;
    device.identity = PIQ_FPGA_IDENTITY_WORD;
    device.design = header->design;
    const piq_fpga_port port = {
        .read = read_register,
        .write = write_register,
        .wait = wait_for_device,
        .flush = count_flush,
        .invalidate = count_flush,
        .vectors = calloc(header->vector_bytes, 1),
        .vector_bytes = header->vector_bytes,
        .vectors_address = 1ull << 32,
    };
    piq_fpga fpga;
    test_ports(&port, (const uint8_t *)words, bytes);
    assert(piq_fpga_open(&fpga, &port, words, bytes) == PIQ_OK);
    assert(piq_fpga_accelerator(&fpga).fingerprint == strtoul(argv[2], NULL, 10));
    test_failures(&fpga);
    test_damage(&port, (uint8_t *)words, bytes);
    free(port.vectors);
}
