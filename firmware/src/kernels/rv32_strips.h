/* Rows go eight at a time, as a strip, and strips in panels. First come the dots of all of a
 * panel's blocks, in one of three ways, and then their scales. */

#define STRIP_SHIFT 1
#define STRIP_ROWS (PIQ_GROUP_ROWS >> STRIP_SHIFT)
#define PANEL_STRIPS 16u

typedef uint32_t __attribute__((may_alias)) any_word;

typedef struct {
    int32_t halves[STRIP_ROWS];
} block_dots;

_Static_assert(PANEL_STRIPS * sizeof(block_dots) <= 4 * PIQ_BLOCK, "the dots fit in scratch space");

typedef struct {
    const uint8_t *starts[PANEL_STRIPS]; /* each strip's first word */
    uint32_t strips, blocks, first_row;
    block_dots *dots; /* [strips][blocks] */
} row_panel;

INLINE uint32_t chunks_of(const piq_tensor *matrix) {
    return (matrix->columns + PIQ_CHUNK_COLUMNS - 1) / PIQ_CHUNK_COLUMNS;
}

INLINE uint32_t whole_block_bytes(uint32_t bits) {
    return PIQ_BLOCK_CHUNKS * bits * PIQ_LINE_BYTES + PIQ_SCALES_BYTES;
}
