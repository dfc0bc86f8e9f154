#include "kernels.h"
#ifdef PIQ_X86

#define SET piq_avx_vnni
#define NAME "avx-vnni"
#define TARGET __attribute__((target("avx2,avxvnni")))
#define ROW_LANES 8
#define DPBUSD(sums, a, b) \
    (row_ints) _mm256_dpbusd_avx_epi32((__m256i)(sums), (__m256i)(a), (__m256i)(b))
#include "vnni.h"

#endif
