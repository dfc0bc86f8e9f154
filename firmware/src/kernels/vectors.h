/* Vectors that take C's operators, or plain numbers where there is one lane.
 *
 * An instruction set defines TARGET, ROW_LANES and FLOAT_LANES, includes this, defines the dot
 * product that product.h describes, and includes kernel_set.h. */
#include "kernels.h"

#define INLINE static inline __attribute__((always_inline)) TARGET
#define KERNEL static TARGET
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#define ROLLED _Pragma("GCC unroll 1")
#endif

#if ROW_LANES > 1
#define VECTOR(type, lanes) type __attribute__((vector_size(sizeof(type) * (lanes))))
#define CONVERT(value, type) __builtin_convertvector(value, type)
#define MASK(comparison) ((float_bits)(comparison))
#else
#define VECTOR(type, lanes) type
#define CONVERT(value, type) ((type)(value))
#define MASK(comparison) (0u - (comparison))
#endif

/* A lane for each row of a matrix. A word has a byte for each of four columns. */
typedef VECTOR(uint32_t, ROW_LANES) words;
typedef VECTOR(int32_t, ROW_LANES) row_ints;
typedef VECTOR(int16_t, ROW_LANES) row_halves;
typedef VECTOR(float, ROW_LANES) row_floats;

/* Doubles take twice the room, and GCC handles a vector wider than a register badly. */
#define ROW_PARTS (ROW_LANES > 1 ? 2 : 1)
typedef VECTOR(int32_t, ROW_LANES / ROW_PARTS) part_ints;
typedef VECTOR(float, ROW_LANES / ROW_PARTS) part_floats;
typedef VECTOR(double, ROW_LANES / ROW_PARTS) part_doubles;

typedef VECTOR(float, FLOAT_LANES) floats;
typedef VECTOR(uint32_t, FLOAT_LANES) float_bits;
typedef VECTOR(int32_t, FLOAT_LANES) ints;
typedef VECTOR(int8_t, FLOAT_LANES) bytes;

#if FLOAT_LANES == 1
INLINE bytes to_bytes(ints x) { return (bytes)x; }
INLINE ints from_bytes(const int8_t *from) { return *from; }
#endif

INLINE uint32_t load_word(const void *from) {
    uint32_t word;
    piq_copy(&word, __builtin_assume_aligned(from, 4), sizeof word);
    return word;
}
