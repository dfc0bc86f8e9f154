/* The accelerator and the rounding unit, as this core reaches them. */
#ifndef PIQ_LITEX_ACCELERATOR_H
#define PIQ_LITEX_ACCELERATOR_H

#include "../../drivers/piq_fpga.h"

/* The weights lie at the start of their memory. */
piq_status open_accelerator(piq_fpga *fpga, const void *directory, size_t bytes);

/* For piq_accelerator.round. */
float round_in_hardware(void *user, const float *x, const float *gains, bool hadamard,
                        uint32_t columns, int8_t *activations);

#endif
