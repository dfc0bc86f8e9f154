/* Multiplies a matrix by a vector with ggml's Q3_K. It reads the blocks and then the vector's
 * floats, and writes the product's. */
#include <stdio.h>
#include <stdlib.h>

#include "ggml-quants.h"
#include "ggml-cpu/quants.h"

void ggml_abort(const char *file, int line, const char *format, ...) {
    fprintf(stderr, "error: %s:%d: %s\n", file, line, format);
    exit(1);
}

__attribute__((noinline)) void multiply(float *y, const block_q3_K *weights, const block_q8_K *x, int rows, int columns) {
    for (int row = 0; row < rows; row++)
        ggml_vec_dot_q3_K_q8_K(columns, y + row, 0, weights + row * (columns / QK_K), 0, x, 0, 1);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    const int rows = atoi(argv[1]), columns = atoi(argv[2]);
    const size_t blocks = (size_t)rows * columns / QK_K;
    block_q3_K *weights = calloc(blocks, sizeof *weights);
    block_q8_K *rounded = calloc(columns / QK_K, sizeof *rounded);
    float *x = calloc(columns, sizeof *x), *y = calloc(rows, sizeof *y);
    if (fread(weights, sizeof *weights, blocks, stdin) != blocks) return 1;
    if (fread(x, sizeof *x, columns, stdin) != (size_t)columns) return 1;
    quantize_row_q8_K_ref(x, rounded, columns);
    multiply(y, weights, rounded, rows, columns);
    return fwrite(y, sizeof *y, rows, stdout) != (size_t)rows;
}
