#include "kernels.h"
#ifdef PIQ_X86

#define SET piq_avx512_vnni
#define NAME "avx512-vnni"
#define TARGET __attribute__((target("avx2,avx512f,avx512bw,avx512vnni")))
#define ROW_LANES 16
#define DPBUSD(sums, a, b) \
    (row_ints) _mm512_dpbusd_epi32((__m512i)(sums), (__m512i)(a), (__m512i)(b))
#include "vnni.h"

#endif
