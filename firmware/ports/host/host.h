/* The one entry by which the Python toolkit drives the runtime: in its own process, in an
 * emulator or in WebAssembly. Addresses travel as integers. */
#ifndef PIQ_HOST_H
#define PIQ_HOST_H

#include "../../src/image.h"

__attribute__((visibility("default"))) piq_status piq_host_call(piq_host_request *request);

/* Lays a matrix out for the kernels, from its rows and scales as a .piq file packs them. */
void piq_pack(uint8_t *groups, const piq_tensor *matrix, const uint8_t *rows, bool base_three,
              const uint8_t *scales, piq_threads threads);

#endif
