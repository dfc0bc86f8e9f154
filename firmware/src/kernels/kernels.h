/* What each instruction set provides. Kernels keep no state and allocate nothing. */
#ifndef PIQ_KERNELS_H
#define PIQ_KERNELS_H

#include "../image.h"

/* Positions, or channels, that attention takes side by side. */
#define PIQ_TILE 16u
/* Queries that share one pass over a head's keys and values. */
#define PIQ_QUERIES 4u

/* Vectors after rounding. Each has `stride` codes, a multiple of the block. */
typedef struct {
    int8_t *codes;
    int32_t *block_sums;
    float *steps;
    uint32_t stride;
    void *prepared; /* what `prepare` makes of them, aligned to a line */
    size_t table_bytes;
} piq_rounded;

typedef struct {
    const piq_tensor *matrix;
    const float *bias; /* or NULL */
    const piq_rounded *inputs;
    uint32_t vectors;
    float *outputs;
    size_t output_stride;
    bool adds;            /* to what the outputs hold */
    uint32_t served_rows; /* of all the matrices that share one `prepare` */
} piq_product;

typedef struct {
    uint32_t bits;
    float unit;
    int8_t levels[16];
    float float_levels[16];
} piq_coded_format;

typedef struct {
    uint32_t first; /* position of the tile that the centre is for */
    float values[]; /* the first key, and then the centre */
} piq_centres;

/* One key head: keys are [position / 16][channel][16], values [channel / 16][position][16].
 * With steps, they are int8 and not float. With a format, they are packed as coded_cache.h says. */
typedef struct {
    void *keys, *values;
    float *key_steps, *value_steps;
    uint32_t width, capacity;
    const piq_coded_format *format;
    piq_centres *centres;
    uint16_t *short_steps; /* bfloat16: the keys', and then the values' */
} piq_head_cache;

typedef struct {
    piq_head_cache cache;
    uint32_t count;
    const float *queries[PIQ_QUERIES];
    uint32_t positions[PIQ_QUERIES]; /* that each sees; the last sees most */
    float *outputs[PIQ_QUERIES];
    float *scratch; /* [PIQ_QUERIES][capacity] */
} piq_attention;

typedef struct {
    const char *name;
    /* Optional: turns one block of one vector into what `multiply` reads, such as tables, or lanes
     * in a vector unit's order. It serves all pages and threads, and the next matrix too if that
     * has the same input and format. `prepared_bytes` is the room for up to that many vectors. */
    void (*prepare)(const piq_product *product, uint32_t vector, uint32_t block);
    uint64_t (*prepared_bytes)(const piq_tensor *matrix, uint32_t vectors, size_t table_bytes);
    /* Threads share strips of rows. A group has 2 to this power of them. */
    uint32_t strip_shift;
    /* Strips `first` to `first + count` of a product. `groups` starts with the first one's group.
     * `scratch` is this thread's, and has 4 bytes for each column of whole blocks. */
    void (*multiply)(const piq_product *product, const uint8_t *groups, uint32_t first,
                     uint32_t count, void *scratch);
    void (*look_up)(float *y, const piq_tensor *matrix, const uint8_t *group, uint32_t row);
    void (*attend)(const piq_attention *attention);
    /* Optional: the coded caches. Vectors come and go under the Hadamard transform. `key` and
     * `value` are spoiled, and `scratch` has a word for each channel of whole tiles. */
    void (*attend_coded)(const piq_attention *attention);
    void (*remember_coded)(const piq_head_cache *cache, uint32_t position, float *key, float *value,
                           uint32_t *scratch);
    void (*normalize)(float *y, const float *x, uint32_t n, const float *weight, const float *bias,
                      float epsilon, bool centred);
    void (*times)(float *y, const float *x, const float *factors, uint32_t n);
    void (*add)(float *y, const float *x, uint32_t n);
    void (*hadamard)(float *x, uint32_t n);
    /* Gives the step. It fills the codes with zeros to a whole chunk, and sums each block. */
    float (*round)(int8_t *codes, int32_t *block_sums, const float *x, uint32_t n);
    /* Turns `x` if there are `turns` (cosines, then sines), and multiplies it by `factor`. */
    void (*rotate)(float *x, uint32_t n, const float *turns, float factor);
    void (*activate)(uint32_t activation, float *x, const float *factors, uint32_t n);
    /* x = exp((x - max(x)) / temperature). Gives their sum. */
    float (*shares)(float *x, uint32_t n, float temperature);
    bool (*finite)(const float *x, uint32_t n);
} piq_kernel_set;

/* By name, or the fastest for NULL. Gives NULL if this CPU cannot run them. */
const piq_kernel_set *piq_find_kernels(const char *name);

#if defined(__x86_64__) && !defined(PIQ_SCALAR_ONLY)
#define PIQ_X86
#elif defined(__aarch64__) && defined(__ARM_NEON) && !defined(PIQ_SCALAR_ONLY)
#define PIQ_ARM
#elif defined(__wasm_simd128__) && !defined(PIQ_SCALAR_ONLY)
#define PIQ_WASM
#endif

/* RV32 has only its own kernels, since the scalar ones need doubles. Computers have them too, so
 * that tests and sanitizers reach them. */
#if defined(__riscv) && __riscv_xlen == 32
#define PIQ_ONLY_RV32
#endif
#if defined(PIQ_ONLY_RV32) || defined(PIQ_X86) || defined(PIQ_ARM)
#define PIQ_RV32
#endif

extern const piq_kernel_set piq_scalar, piq_rv32, piq_avx2, piq_avx_vnni, piq_avx512_vnni, piq_neon,
    piq_neon_sdot, piq_simd128;

#endif
