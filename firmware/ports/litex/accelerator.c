#include "accelerator.h"

#include "system.h"

static uint32_t read_register(void *user, uint32_t offset) {
    (void)user;
    return *(volatile uint32_t *)(SYSTEM_REGISTERS_ADDRESS + offset);
}

static void write_register(void *user, uint32_t offset, uint32_t value) {
    (void)user;
    *(volatile uint32_t *)(SYSTEM_REGISTERS_ADDRESS + offset) = value;
}

piq_status open_accelerator(piq_fpga *fpga, const void *directory, size_t bytes) {
    const piq_fpga_port port = {.read = read_register,
                                .write = write_register,
                                .vectors = (void *)SYSTEM_VECTORS_ADDRESS,
                                .vector_bytes = SYSTEM_VECTOR_BYTES};
    return piq_fpga_open(fpga, &port, directory, bytes);
}

/* A float instruction between BEGIN and the last PUSH would wait for ever, so floats pass through
 * here as words. */
typedef uint32_t __attribute__((may_alias)) word;

static inline __attribute__((always_inline)) word ask(int operation, word a, word b) {
    word answer;
    __asm__ volatile(".insn r %1, %2, %3, %0, %4, %5"
                     : "=r"(answer)
                     : "i"(CUSTOM_OPCODE), "i"(ROUNDING_UNIT), "i"(operation), "r"(a), "r"(b));
    return answer;
}

float round_in_hardware(void *user, const float *x, const float *gains, bool hadamard,
                        uint32_t columns, int8_t *activations) {
    enum { ONE = 0x3F800000 };
    const word *values = (const word *)x, *factors = (const word *)gains;
    (void)user;
    ask(ROUNDING_BEGIN, columns, hadamard);
    for (uint32_t i = 0; i < columns; i++) ask(ROUNDING_PUSH, values[i], gains ? factors[i] : ONE);
    const union {
        word bits;
        float value;
    } step = {ask(ROUNDING_STEP, 0, 0)};
    for (uint32_t i = 0; 4 * i < columns; i++) ((word *)activations)[i] = ask(ROUNDING_CODES, i, 0);
    return step.value;
}
