/* The driver of the piq-hw FPGA accelerator. Freestanding C11; it links with the runtime. */
#ifndef PIQ_FPGA_H
#define PIQ_FPGA_H

#include "piq.h"
#include "piq_fpga_registers.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The driver's own error, past those of the status: the job neither ended nor failed. */
#define PIQ_FPGA_ERROR_LOST (PIQ_FPGA_STATUS_ERROR_MASK + 1)

/* How this processor reaches the accelerator. */
typedef struct {
    uint32_t (*read)(void *user, uint32_t offset);
    void (*write)(void *user, uint32_t offset, uint32_t value);
    /* Optional: sleeps until the interrupt, and returns false to give up. Else the driver polls. */
    bool (*wait)(void *user);
    /* Optional, where the vectors are cached or their writes may pass those of the registers:
     * `flush` follows the processor's writes, and `invalidate` precedes its reads. */
    void (*flush)(void *user, const void *data, size_t bytes);
    void (*invalidate)(void *user, const void *data, size_t bytes);
    void *user;

    /* Room for one job's activations and sums: ordinary memory, aligned to 4. */
    void *vectors;
    size_t vector_bytes;
    /* Where the accelerator sees that room, and the weight image. Neither may span a multiple of
     * 4 GiB, and each must have the alignment that the image's header gives. */
    uint64_t vectors_address, weights_address;
} piq_fpga_port;

typedef struct {
    piq_fpga_port port;
    const piq_fpga_header *header;
    uint32_t error; /* after PIQ_ERROR_ACCELERATOR, a PIQ_FPGA_ERROR_ code */
} piq_fpga;

/* `directory` is the start of the weight image: at least its header's `directory_bytes`, aligned
 * to 4, and kept while `fpga` is in use. An image for another design gives PIQ_ERROR_VERSION. */
piq_status piq_fpga_open(piq_fpga *fpga, const piq_fpga_port *port, const void *directory,
                         size_t bytes);

/* Checks all of a weight image, where the processor can read it. */
piq_status piq_fpga_check(const void *image, size_t bytes);

/* The sums of `rows` rows from the first of matrix `tensor`. After an error it is ready again. */
piq_status piq_fpga_multiply(piq_fpga *fpga, uint32_t tensor, uint32_t rows, uint32_t columns,
                             const int8_t *activations, float *sums);

/* For piq_options, after piq_fpga_open. The runtime then refuses an image of another model. */
piq_accelerator piq_fpga_accelerator(piq_fpga *fpga);

/* One line that names the cause of `fpga.error`. */
const char *piq_fpga_error_text(uint32_t error);

#ifdef __cplusplus
}
#endif

#endif
