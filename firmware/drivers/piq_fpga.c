#include "piq_fpga.h"

#define FIELD(word, name) ((word) >> PIQ_FPGA_##name##_SHIFT & PIQ_FPGA_##name##_MASK)
#define FLAG(name) (1u << PIQ_FPGA_##name##_SHIFT)

static uint32_t least(uint32_t a, uint32_t b) { return a < b ? a : b; }

static const piq_fpga_matrix *matrices_of(const piq_fpga_header *header) {
    return (const piq_fpga_matrix *)(header + 1);
}

static const piq_fpga_job *jobs_of(const piq_fpga_header *header) {
    return (const piq_fpga_job *)(matrices_of(header) + header->matrices);
}

static uint32_t get(const piq_fpga *fpga, uint32_t offset) {
    return fpga->port.read(fpga->port.user, offset);
}

static void put(const piq_fpga *fpga, uint32_t offset, uint32_t value) {
    fpga->port.write(fpga->port.user, offset, value);
}

static piq_status check_directory(const void *directory, size_t bytes) {
    const piq_fpga_header *header = directory;
    if (!directory) return PIQ_ERROR_ARGUMENT;
    if ((uintptr_t)directory % 4) return PIQ_ERROR_MISALIGNED;
    if (bytes < sizeof *header) return PIQ_ERROR_TRUNCATED;
    if (header->magic != PIQ_FPGA_MAGIC) return PIQ_ERROR_NOT_AN_IMAGE;
    if (header->version != PIQ_FPGA_VERSION) return PIQ_ERROR_VERSION;
    if (header->directory_bytes != sizeof *header +
                                       (uint64_t)header->matrices * sizeof(piq_fpga_matrix) +
                                       (uint64_t)header->jobs * sizeof(piq_fpga_job))
        return PIQ_ERROR_MALFORMED;
    if (bytes < header->directory_bytes) return PIQ_ERROR_TRUNCATED;
    const size_t start = offsetof(piq_fpga_header, checksum) + sizeof header->checksum;
    const uint8_t *covered = (const uint8_t *)directory + start;
    return piq_crc32(covered, header->directory_bytes - start) == header->checksum
               ? PIQ_OK
               : PIQ_ERROR_CHECKSUM;
}

piq_status piq_fpga_check(const void *image, size_t bytes) {
    const piq_fpga_header *header = image;
    const piq_status status = check_directory(image, bytes);
    if (status != PIQ_OK) return status;
    if (header->image_bytes < header->directory_bytes) return PIQ_ERROR_MALFORMED;
    if (bytes < header->image_bytes) return PIQ_ERROR_TRUNCATED;
    const uint8_t *weights = (const uint8_t *)image + header->directory_bytes;
    return piq_crc32(weights, header->image_bytes - header->directory_bytes) ==
                   header->weights_checksum
               ? PIQ_OK
               : PIQ_ERROR_CHECKSUM;
}

/* Whether every copy that a job causes stays inside the room for vectors. */
static bool jobs_are_sound(const piq_fpga_header *header) {
    if (!header->beat_bytes || header->beat_bytes > header->beat_stride || !header->tile ||
        header->tile > PIQ_FPGA_BLOCK || !header->beat_sums ||
        header->beat_sums > header->sums_stride / sizeof(float))
        return false;
    const uint64_t tile_bytes =
        ((header->tile - 1) / header->beat_bytes + 1) * (uint64_t)header->beat_stride;
    for (const piq_fpga_job *job = jobs_of(header); job < jobs_of(header) + header->jobs; job++) {
        const uint64_t tiles = (job->columns - 1) / header->tile + 1ull;
        const uint64_t beats = (job->rows - 1) / header->beat_sums + 1ull;
        if (tile_bytes > job->activation_bytes || tiles * tile_bytes > job->activation_bytes ||
            beats * header->sums_stride > job->sum_bytes ||
            (uint64_t)job->activation_bytes + job->sum_bytes > header->vector_bytes)
            return false;
    }
    return true;
}

static bool spans_windows(uint64_t address, uint32_t bytes) {
    return address >> 32 != (address + bytes - 1) >> 32;
}

/* Waits until the accelerator is idle, and leaves it ready. */
static piq_status finish(piq_fpga *fpga) {
    uint32_t status;
    while (FIELD(status = get(fpga, PIQ_FPGA_STATUS), STATUS_BUSY)) {
        if (fpga->port.wait && !fpga->port.wait(fpga->port.user)) {
            put(fpga, PIQ_FPGA_COMMAND, FLAG(COMMAND_ABORT));
            fpga->error = PIQ_FPGA_ERROR_ABORTED;
            return PIQ_ERROR_ACCELERATOR;
        }
    }
    put(fpga, PIQ_FPGA_COMMAND, FLAG(COMMAND_ACKNOWLEDGE) | FLAG(COMMAND_RECOVER));
    fpga->error = FIELD(status, STATUS_ERROR);
    if (!fpga->error && !FIELD(status, STATUS_DONE)) fpga->error = PIQ_FPGA_ERROR_LOST;
    return fpga->error ? PIQ_ERROR_ACCELERATOR : PIQ_OK;
}

/* Undoes what an earlier owner, an abort or a reset left. Only a bus that hangs prevents that. */
static piq_status make_ready(piq_fpga *fpga) {
    const piq_fpga_port *port = &fpga->port;
    put(fpga, PIQ_FPGA_INTERRUPTS, port->wait ? FLAG(INTERRUPTS_DONE) | FLAG(INTERRUPTS_ERROR) : 0);
    put(fpga, PIQ_FPGA_COMMAND, FLAG(COMMAND_ABORT));
    (void)finish(fpga);
    if (FIELD(get(fpga, PIQ_FPGA_STATUS), STATUS_BUSY)) return PIQ_ERROR_ACCELERATOR;
    put(fpga, PIQ_FPGA_WEIGHTS_HIGH, (uint32_t)(port->weights_address >> 32));
    put(fpga, PIQ_FPGA_VECTORS_HIGH, (uint32_t)(port->vectors_address >> 32));
    fpga->error = PIQ_FPGA_ERROR_NONE;
    return PIQ_OK;
}

piq_status piq_fpga_open(piq_fpga *fpga, const piq_fpga_port *port, const void *directory,
                         size_t bytes) {
    if (!fpga || !port || !port->read || !port->write || !port->vectors) return PIQ_ERROR_ARGUMENT;
    const piq_fpga_header *header = directory;
    *fpga = (piq_fpga){.port = *port};
    const piq_status status = check_directory(directory, bytes);
    if (status != PIQ_OK) return status;
    if (!jobs_are_sound(header)) return PIQ_ERROR_MALFORMED;
    if (port->vector_bytes < header->vector_bytes) return PIQ_ERROR_BUFFER;
    if ((uintptr_t)port->vectors % 4 || port->vectors_address & (header->vector_alignment - 1) ||
        port->weights_address & (header->weight_alignment - 1) ||
        spans_windows(port->vectors_address, header->vector_bytes) ||
        spans_windows(port->weights_address, header->image_bytes))
        return PIQ_ERROR_MISALIGNED;
    if (get(fpga, PIQ_FPGA_IDENTITY) != PIQ_FPGA_IDENTITY_WORD) return PIQ_ERROR_ACCELERATOR;
    if (get(fpga, PIQ_FPGA_DESIGN) != header->design) return PIQ_ERROR_VERSION;

    if (make_ready(fpga) != PIQ_OK) return PIQ_ERROR_ACCELERATOR;
    /* A line that is still dirty, from zeroing the room, say, would be written over the sums. */
    if (port->flush) port->flush(port->user, port->vectors, header->vector_bytes);
    fpga->header = header;
    return PIQ_OK;
}

/* Columns from the start of a tile, in the engine's beats. Gives the place of the next tile. */
static uint8_t *lay_columns(const piq_fpga_header *header, uint8_t *into, const int8_t *columns,
                            uint32_t count) {
    const uint32_t tile = header->tile, beat = header->beat_bytes, stride = header->beat_stride;
    if (beat == stride && tile % beat == 0) {
        __builtin_memcpy(into, columns, count);
        return into + (count + tile - 1) / tile * tile;
    }
    for (uint32_t start = 0; start < count; start += tile) {
        const uint32_t present = least(tile, count - start);
        for (uint32_t column = 0; column < tile; column += beat, into += stride)
            if (column < present)
                __builtin_memcpy(into, columns + start + column, least(beat, present - column));
    }
    return into;
}

static void take_sums(const piq_fpga_header *header, float *sums, const uint8_t *written,
                      uint32_t first, uint32_t count) {
    const uint32_t beat = header->beat_sums;
    if (header->sums_stride == beat * sizeof *sums) {
        __builtin_memcpy(sums, written + first * sizeof *sums, count * sizeof *sums);
        return;
    }
    for (uint32_t row = first; row < first + count; row++)
        __builtin_memcpy(sums++, written + row / beat * header->sums_stride + row % beat * 4, 4);
}

static piq_status run(piq_fpga *fpga, const piq_fpga_job *job, const int8_t *activations) {
    const piq_fpga_port *port = &fpga->port;
    uint8_t *room = port->vectors;
    const uint32_t last_block = (job->columns - 1) / PIQ_FPGA_BLOCK * PIQ_FPGA_BLOCK;
    __builtin_memset(room, 0, job->activation_bytes);
    uint8_t *rest =
        lay_columns(fpga->header, room, activations + last_block, job->columns - last_block);
    lay_columns(fpga->header, rest, activations, last_block);
    if (port->flush) port->flush(port->user, room, job->activation_bytes);

    put(fpga, PIQ_FPGA_JOB_SHAPE, job->shape);
    put(fpga, PIQ_FPGA_JOB_MODE, job->mode);
    put(fpga, PIQ_FPGA_WEIGHTS_ADDRESS, (uint32_t)port->weights_address + job->offset);
    put(fpga, PIQ_FPGA_WEIGHTS_LAST_BEAT, job->last_beat);
    put(fpga, PIQ_FPGA_ACTIVATIONS_ADDRESS, (uint32_t)port->vectors_address);
    put(fpga, PIQ_FPGA_SUMS_ADDRESS, (uint32_t)port->vectors_address + job->activation_bytes);
    put(fpga, PIQ_FPGA_COMMAND, FLAG(COMMAND_SUBMIT));
    const piq_status status = finish(fpga);
    if (port->invalidate)
        port->invalidate(port->user, room + job->activation_bytes, job->sum_bytes);
    return status;
}

piq_status piq_fpga_multiply(piq_fpga *fpga, uint32_t tensor, uint32_t rows, uint32_t columns,
                             const int8_t *activations, float *sums) {
    if (!fpga || !fpga->header || !activations || !sums || tensor >= fpga->header->matrices)
        return PIQ_ERROR_ARGUMENT;
    if (fpga->error && make_ready(fpga) != PIQ_OK) return PIQ_ERROR_ACCELERATOR;
    const piq_fpga_header *header = fpga->header;
    uint32_t number = matrices_of(header)[tensor].job, first = matrices_of(header)[tensor].row;
    for (; rows; number++, first = 0) {
        if (number >= header->jobs) return PIQ_ERROR_ARGUMENT;
        const piq_fpga_job *job = &jobs_of(header)[number];
        if (job->columns != columns || first >= job->rows) return PIQ_ERROR_ARGUMENT;
        const piq_status status = run(fpga, job, activations);
        if (status != PIQ_OK) return status;
        const uint32_t count = least(rows, job->rows - first);
        take_sums(header, sums, (uint8_t *)fpga->port.vectors + job->activation_bytes, first,
                  count);
        sums += count;
        rows -= count;
    }
    return PIQ_OK;
}

static bool multiply_for_runtime(void *user, uint32_t tensor, uint32_t rows, uint32_t columns,
                                 const int8_t *activations, float *sums) {
    return piq_fpga_multiply(user, tensor, rows, columns, activations, sums) == PIQ_OK;
}

piq_accelerator piq_fpga_accelerator(piq_fpga *fpga) {
    return (piq_accelerator){.multiply = multiply_for_runtime,
                             .user = fpga,
                             .fingerprint = fpga->header ? fpga->header->fingerprint : 0};
}

const char *piq_fpga_error_text(uint32_t error) {
    static const char *const texts[] = PIQ_FPGA_ERROR_TEXTS;
    if (error == PIQ_FPGA_ERROR_LOST) return "the job was lost, as in a reset of the accelerator";
    return error < sizeof texts / sizeof *texts ? texts[error] : "an unknown error";
}
