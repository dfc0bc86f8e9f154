/* Generated from the Python declarations by scripts/update-generated. */
#ifndef PIQ_FPGA_REGISTERS_H
#define PIQ_FPGA_REGISTERS_H

#include <stdint.h>

#define PIQ_FPGA_IDENTITY_WORD 1346982193u
#define PIQ_FPGA_QUEUE_JOBS 4u
#define PIQ_FPGA_BLOCK 256u
#define PIQ_FPGA_MAGIC 1464944976u
#define PIQ_FPGA_VERSION 1u
#define PIQ_FPGA_ERROR_NONE 0u
#define PIQ_FPGA_ERROR_REFUSED 1u
#define PIQ_FPGA_ERROR_MISALIGNED 2u
#define PIQ_FPGA_ERROR_LENGTH 3u
#define PIQ_FPGA_ERROR_READ 4u
#define PIQ_FPGA_ERROR_WRITE 5u
#define PIQ_FPGA_ERROR_OVERFLOW 6u
#define PIQ_FPGA_ERROR_ABORTED 7u
#define PIQ_FPGA_ERROR_TEXTS { \
    "no error", \
    "this engine cannot run the job", \
    "an address is not aligned to its bursts", \
    "the weights are shorter or longer than the job", \
    "the bus answered a read with an error", \
    "the bus answered a write with an error", \
    "a job was written to a full queue", \
    "the host aborted the jobs"}

#define PIQ_FPGA_IDENTITY 0x00u /* always 0x50495131 */

#define PIQ_FPGA_DESIGN 0x04u /* a hash of all that a weight image must match */

#define PIQ_FPGA_INTERRUPTS 0x08u /* what raises irq */
#define PIQ_FPGA_INTERRUPTS_DONE_SHIFT 0 /* status.done does */
#define PIQ_FPGA_INTERRUPTS_DONE_MASK 0x1u
#define PIQ_FPGA_INTERRUPTS_ERROR_SHIFT 1 /* an error does */
#define PIQ_FPGA_INTERRUPTS_ERROR_MASK 0x1u

#define PIQ_FPGA_COMMAND 0x0Cu /* each bit that is set acts once */
#define PIQ_FPGA_COMMAND_SUBMIT_SHIFT 0 /* queues the job just written */
#define PIQ_FPGA_COMMAND_SUBMIT_MASK 0x1u
#define PIQ_FPGA_COMMAND_ACKNOWLEDGE_SHIFT 1 /* clears status.done */
#define PIQ_FPGA_COMMAND_ACKNOWLEDGE_MASK 0x1u
#define PIQ_FPGA_COMMAND_RECOVER_SHIFT 2 /* clears status.error */
#define PIQ_FPGA_COMMAND_RECOVER_MASK 0x1u
#define PIQ_FPGA_COMMAND_ABORT_SHIFT 3 /* drops all jobs, as an error does */
#define PIQ_FPGA_COMMAND_ABORT_MASK 0x1u
#define PIQ_FPGA_COMMAND_CLEAR_COUNTERS_SHIFT 4 /* zeroes the three counters */
#define PIQ_FPGA_COMMAND_CLEAR_COUNTERS_MASK 0x1u

#define PIQ_FPGA_STATUS 0x10u /* the state */
#define PIQ_FPGA_STATUS_BUSY_SHIFT 0 /* a job is queued or running, or the buses are draining */
#define PIQ_FPGA_STATUS_BUSY_MASK 0x1u
#define PIQ_FPGA_STATUS_FULL_SHIFT 1 /* the queue has no room */
#define PIQ_FPGA_STATUS_FULL_MASK 0x1u
#define PIQ_FPGA_STATUS_DONE_SHIFT 2 /* a job has ended since the last acknowledge */
#define PIQ_FPGA_STATUS_DONE_MASK 0x1u
#define PIQ_FPGA_STATUS_ERROR_SHIFT 3 /* the first error, shown once the buses are quiet */
#define PIQ_FPGA_STATUS_ERROR_MASK 0x7u

#define PIQ_FPGA_JOBS_DONE 0x14u /* jobs whose sums are all in memory */

#define PIQ_FPGA_BUSY_CYCLES 0x18u /* cycles spent on jobs */

#define PIQ_FPGA_STALLED_CYCLES 0x1Cu /* cycles on which the engine waited for weights */

#define PIQ_FPGA_JOB_SHAPE 0x20u /* bits 31..0 of the engine's job word */

#define PIQ_FPGA_JOB_MODE 0x24u /* the rest of the job */
#define PIQ_FPGA_JOB_MODE_ENGINE_SHIFT 0 /* bits 39..32 of the engine's job word */
#define PIQ_FPGA_JOB_MODE_ENGINE_MASK 0xFFu
#define PIQ_FPGA_JOB_MODE_HALVE_SHIFT 8 /* sums count in 2^-25, not 2^-24 */
#define PIQ_FPGA_JOB_MODE_HALVE_MASK 0x1u

#define PIQ_FPGA_WEIGHTS_ADDRESS 0x28u /* aligned to a stripe */

#define PIQ_FPGA_WEIGHTS_LAST_BEAT 0x2Cu /* beats on each port, less one */

#define PIQ_FPGA_ACTIVATIONS_ADDRESS 0x30u /* aligned to a vector burst */

#define PIQ_FPGA_SUMS_ADDRESS 0x34u /* aligned to a vector burst */

#define PIQ_FPGA_WEIGHTS_HIGH 0x40u /* address bits 32 and up; set it when idle */

#define PIQ_FPGA_VECTORS_HIGH 0x44u /* the same for activations and sums */

typedef struct {
    uint32_t magic;
    uint32_t version;
    uint32_t checksum;
    uint32_t design;
    uint32_t directory_bytes;
    uint32_t image_bytes;
    uint32_t weights_checksum;
    uint32_t matrices;
    uint32_t jobs;
    uint32_t weight_alignment;
    uint32_t vector_alignment;
    uint32_t vector_bytes;
    uint32_t tile;
    uint32_t beat_bytes;
    uint32_t beat_stride;
    uint32_t beat_sums;
    uint32_t sums_stride;
    uint32_t fingerprint;
} piq_fpga_header;

typedef struct {
    uint32_t job;
    uint32_t row;
} piq_fpga_matrix;

typedef struct {
    uint32_t rows;
    uint32_t columns;
    uint32_t shape;
    uint32_t mode;
    uint32_t offset;
    uint32_t last_beat;
    uint32_t activation_bytes;
    uint32_t sum_bytes;
} piq_fpga_job;

#endif
