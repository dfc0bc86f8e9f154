/* The loop of attention.h, in passes over as much of each row as has sums in registers. */

#ifdef __riscv_flen
#define OPAQUE_FLOAT(value) __asm__ volatile("" : "+f"(value))
#else
#define OPAQUE_FLOAT(value) (void)0
#endif

/* Of 32 float registers, up to 24 hold sums. */
INLINE uint32_t lanes_a_pass(row_kind kind, int queries) {
    if (queries == 1 && kind != STEP_BY_LANE) return PIQ_TILE;
    return queries <= 2 + (kind == FLOAT_ROWS) ? PIQ_TILE / 2 : PIQ_TILE / 4;
}

INLINE void chain_as(float results[PIQ_QUERIES][PIQ_TILE], const chain_job *job, row_kind kind,
                     int queries) {
    const uint32_t lanes = lanes_a_pass(kind, queries);
    const size_t value_bytes = kind == FLOAT_ROWS ? sizeof(float) : 1;
    ROLLED for (uint32_t first = 0; first < PIQ_TILE; first += lanes) {
        float sums[PIQ_QUERIES][PIQ_TILE] = {0}, steps[PIQ_TILE];
        const float *factors[PIQ_QUERIES], *row_step = job->steps;
        const uint8_t *row = (const uint8_t *)job->rows + first * value_bytes;
        UNROLLED for (int q = 0; q < queries; q++)
            factors[q] = job->factors[q];
        UNROLLED for (uint32_t i = 0; i < lanes; i++)
            steps[i] = kind == STEP_BY_LANE ? job->steps[first + i] : 0;
        for (const float *end = factors[0] + job->count;; row += PIQ_TILE * value_bytes) {
            const float step = kind == STEP_BY_ROW ? *row_step++ : 0;
            float own[PIQ_QUERIES];
            UNROLLED for (int q = 0; q < queries; q++)
                own[q] = *factors[q]++;
            UNROLLED for (uint32_t i = 0; i < lanes; i++) {
                float value = kind == FLOAT_ROWS
                                  ? ((const float *)(const void *)row)[i]
                                  : (float)(int8_t)row[i] * (kind == STEP_BY_ROW ? step : steps[i]);
                OPAQUE_FLOAT(value);
                UNROLLED for (int q = 0; q < queries; q++)
                    sums[q][i] += value * own[q];
                UNROLLED for (int q = 0; q < queries; q++)
                    OPAQUE_FLOAT(sums[q][i]);
            }
            if (factors[0] == end) break;
        }
        UNROLLED for (int q = 0; q < queries; q++) {
            UNROLLED for (uint32_t i = 0; i < lanes; i++)
                results[q][first + i] = sums[q][i];
        }
    }
}
