#include <stdint.h>

__attribute__((used, retain)) void multiply(int32_t *y, const int8_t *weights, const int8_t *x,
                                            uint32_t rows, uint32_t columns) {
    for (uint32_t row = 0; row < rows; row++, weights += columns) {
        int32_t sum = 0;
        for (uint32_t column = 0; column < columns; column++) sum += weights[column] * x[column];
        y[row] = sum;
    }
}
