/* All kernels, for the instruction set that defined SET and NAME. */
#include "floats.h"

#include "attention.h"
#include "coded_attention.h"
#include "codes.h"
#include "product.h"

const piq_kernel_set SET = {
    .name = NAME,
    .multiply = multiply,
    .look_up = look_up,
    .attend = attend,
    .attend_coded = attend_coded,
    .remember_coded = remember_coded,
    .normalize = normalize,
    .times = times,
    .add = add,
    .hadamard = hadamard,
    .round = round_vector,
    .rotate = rotate,
    .activate = activate,
    .shares = shares,
    .finite = all_finite,
};
