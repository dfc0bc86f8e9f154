#include "scalar.h"

#define TARGET
#define ROW_LANES 1
#define FLOAT_LANES 1
#include "../../src/kernels/vectors.h"

#include "../../src/kernels/codes.h"
#include "../../src/kernels/floats.h"

void scalar_look_up(float *y, const piq_tensor *matrix, const uint8_t *group, uint32_t row) {
    look_up(y, matrix, group, row);
}

void scalar_hadamard(float *x, uint32_t n) { hadamard(x, n); }

float scalar_round(int8_t *codes, int32_t *block_sums, const float *x, uint32_t n) {
    return round_vector(codes, block_sums, x, n);
}
