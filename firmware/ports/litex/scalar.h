/* The kernels that gain nothing from lanes. */
#ifndef PIQ_LITEX_SCALAR_H
#define PIQ_LITEX_SCALAR_H

#include "../../src/kernels/kernels.h"

void scalar_look_up(float *y, const piq_tensor *matrix, const uint8_t *group, uint32_t row);
void scalar_hadamard(float *x, uint32_t n);
float scalar_round(int8_t *codes, int32_t *block_sums, const float *x, uint32_t n);

#endif
