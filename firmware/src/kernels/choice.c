/* Which kernels this CPU runs. */
#include "kernels.h"

enum { MOST_SETS = 5 };

#if defined(PIQ_X86)
#include <cpuid.h>

static uint32_t find_vector_sets(const piq_kernel_set **sets) {
    enum {
        OSXSAVE = 1 << 27,
        AVX2 = 1 << 5,
        AVX512_F_BW = 1 << 16 | 1 << 30,
        AVX512_VNNI = 1 << 11
    };
    enum { AVX_VNNI = 1 << 4, SAVES_256 = 0x06, SAVES_512 = 0xE6 };
    uint32_t a, b, c, d, saved, count = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & OSXSAVE)) return 0;
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if ((saved & SAVES_256) != SAVES_256 || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & AVX2))
        return 0;
    if ((saved & SAVES_512) == SAVES_512 && (b & AVX512_F_BW) == AVX512_F_BW && c & AVX512_VNNI)
        sets[count++] = &piq_avx512_vnni;
    if (a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a & AVX_VNNI)
        sets[count++] = &piq_avx_vnni;
    sets[count++] = &piq_avx2;
    return count;
}

#elif defined(PIQ_ARM)

static bool has_sdot(void) {
#if defined(__ARM_FEATURE_DOTPROD)
    return true;
#elif defined(__linux__)
    /* Linux answers this read for programs, since 4.11. */
    uint64_t features;
    __asm__("mrs %0, ID_AA64ISAR0_EL1" : "=r"(features));
    return (features >> 44 & 15) != 0;
#else
    return false;
#endif
}

static uint32_t find_vector_sets(const piq_kernel_set **sets) {
    uint32_t count = 0;
    if (has_sdot()) sets[count++] = &piq_neon_sdot;
    sets[count++] = &piq_neon;
    return count;
}

#elif defined(PIQ_WASM)

static uint32_t find_vector_sets(const piq_kernel_set **sets) {
    sets[0] = &piq_simd128;
    return 1;
}

#else

static uint32_t find_vector_sets(const piq_kernel_set **sets) {
    (void)sets;
    return 0;
}

#endif

static uint32_t find_sets(const piq_kernel_set *sets[MOST_SETS]) {
    uint32_t count = find_vector_sets(sets);
#ifndef PIQ_ONLY_RV32
    sets[count++] = &piq_scalar;
#endif
#ifdef PIQ_RV32
    sets[count++] = &piq_rv32;
#endif
    return count;
}

static bool same_text(const char *a, const char *b) {
    while (*a && *a == *b) a++, b++;
    return *a == *b;
}

const char *piq_kernels(uint32_t index) {
    const piq_kernel_set *sets[MOST_SETS];
    return index < find_sets(sets) ? sets[index]->name : NULL;
}

const piq_kernel_set *piq_find_kernels(const char *name) {
    const piq_kernel_set *sets[MOST_SETS];
    for (uint32_t i = 0, count = find_sets(sets); i < count; i++)
        if (!name || same_text(name, sets[i]->name)) return sets[i];
    return NULL;
}
