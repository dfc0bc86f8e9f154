/* Choosing a token, as docs/arithmetic.md specifies. Bisection stands in for sorting. */
#include "session.h"

#define FRACTION_MASK ((1u << PIQ_RANDOM_BITS) - 1)

static uint32_t random_word(uint32_t seed, uint32_t index) {
    static const uint32_t shifts[] = PIQ_RANDOM_SHIFTS, multipliers[] = PIQ_RANDOM_MULTIPLIERS;
    uint32_t word = seed + (index + 1) * PIQ_RANDOM_INCREMENT;
    for (size_t i = 0; i < PIQ_LENGTH(multipliers); i++)
        word = (word ^ word >> shifts[i]) * multipliers[i];
    return word ^ word >> shifts[PIQ_LENGTH(multipliers)];
}

/* total x fraction / 2^24, whose product may pass 64 bits. */
static uint64_t share_of(uint64_t total, uint32_t fraction) {
    return (total >> PIQ_RANDOM_BITS) * fraction +
           ((total & FRACTION_MASK) * fraction >> PIQ_RANDOM_BITS);
}

static float kth_largest(const float *logits, uint32_t n, uint32_t k) {
    uint32_t rank = 0; /* of floats in their order, from the most negative */
    float found = 0;
    for (uint32_t bit = 1u << 31; bit; bit >>= 1) {
        const uint32_t trial = rank | bit;
        const float limit = piq_float_of(trial >> 31 ? trial << 1 >> 1 : ~trial);
        uint32_t count = 0;
        for (uint32_t i = 0; i < n; i++) count += logits[i] >= limit;
        if (count >= k) rank = trial, found = limit;
    }
    return found;
}

static uint32_t weight_of(float share) {
    return (uint32_t)(int32_t)(share * (float)(1u << PIQ_SAMPLING_BITS));
}

static uint64_t total_from(const float *shares, uint32_t n, uint32_t least) {
    uint64_t total = 0;
    for (uint32_t i = 0; i < n; i++)
        total += weight_of(shares[i]) >= least ? weight_of(shares[i]) : 0;
    return total;
}

bool piq_sampling_is_sound(const piq_sampling *sampling) {
    return sampling->temperature >= 0 && sampling->temperature <= 1e6f && sampling->top_p >= 0 &&
           sampling->top_p <= 1;
}

piq_status piq_sample(const piq_session *session, float *logits, const piq_sampling *sampling,
                      uint32_t index, uint32_t *token) {
    if (!session || !logits || !sampling || !token || !session->model.vocabulary)
        return PIQ_ERROR_ARGUMENT;
    if (!piq_sampling_is_sound(sampling)) return PIQ_ERROR_ARGUMENT;
    const uint32_t n = session->model.vocabulary;
    if (!session->kernels->finite(logits, n)) return PIQ_ERROR_NOT_FINITE;
    *token = 0;
    if (sampling->temperature == 0) {
        float best = logits[0];
        for (uint32_t i = 1; i < n; i++)
            if (__builtin_expect(logits[i] > best, 0)) best = logits[ *token = i];
        return PIQ_OK;
    }
    if (sampling->top_k && sampling->top_k < n) {
        const float least = kth_largest(logits, n, sampling->top_k);
        for (uint32_t i = 0; i < n; i++)
            logits[i] = logits[i] < least ? -__builtin_inff() : logits[i];
    }
    session->kernels->shares(logits, n, sampling->temperature);

    uint32_t least = 0;
    uint64_t total = total_from(logits, n, 0);
    if (sampling->top_p > 0 && sampling->top_p < 1) {
        const uint64_t needed =
            share_of(total, (uint32_t)(sampling->top_p * (float)(1u << PIQ_RANDOM_BITS)));
        for (uint32_t bit = 1u << PIQ_SAMPLING_BITS; bit; bit >>= 1) {
            const uint64_t kept = total_from(logits, n, least | bit);
            if (kept && kept >= needed) least |= bit, total = kept;
        }
    }
    uint64_t rest = share_of(total, random_word(sampling->seed, index) >> (32 - PIQ_RANDOM_BITS));
    for (;; ++*token) {
        const uint32_t weight = weight_of(logits[*token]) >= least ? weight_of(logits[*token]) : 0;
        if (weight > rest) return PIQ_OK;
        rest -= weight;
    }
}
