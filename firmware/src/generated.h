/* Generated from the Python catalogue by scripts/update-generated. */
#ifndef PIQ_GENERATED_H
#define PIQ_GENERATED_H

#include <stdint.h>

#define PIQ_BLOCK 256u
#define PIQ_ACTIVATION_MAX 127u
#define PIQ_MAX_COLUMNS 32768u
#define PIQ_MAX_ROWS 1048576u
#define PIQ_MAX_LAYERS 1024u
#define PIQ_SUM_LANES 8u
#define PIQ_HADAMARD_POINTS 64u
#define PIQ_HADAMARD_NORMS {(1.0f), (0.70710677f), (0.5f), (0.35355338f), (0.25f), (0.17677669f), (0.125f)}
#define PIQ_EXP_LIMIT (64.0f)
#define PIQ_LOG2_E (1.442695f)
#define PIQ_ROUNDING_SHIFT (1.2582912e+07f)
#define PIQ_LN2_HIGH (0.6933594f)
#define PIQ_LN2_LOW (-0.00021219444f)
#define PIQ_EXP_COEFFICIENTS {(1.0f), (1.0f), (0.49999228f), (0.16667117f), (0.04189065f), (0.008312467f)}
#define PIQ_GELU_COEFFICIENTS {(1.5957692f), (0.071354814f)}
#define PIQ_PHASE_BITS 32u
#define PIQ_RADIANS_PER_PHASE (1.4629181e-09f)
#define PIQ_SINE_COEFFICIENTS {(1.0f), (-0.16666651f), (0.008331979f), (-0.00019495636f)}
#define PIQ_COSINE_COEFFICIENTS {(1.0f), (-0.49999896f), (0.041656293f), (-0.0013597824f)}
#define PIQ_RANDOM_INCREMENT 2654435769u
#define PIQ_RANDOM_MULTIPLIERS {2246822507u, 3266489909u}
#define PIQ_RANDOM_SHIFTS {16u, 13u, 16u}
#define PIQ_RANDOM_BITS 24u
#define PIQ_SAMPLING_BITS 30u
#define PIQ_MAGIC 1230063952u
#define PIQ_VERSION 1u
#define PIQ_LINE_BYTES 64u
#define PIQ_GROUP_ROWS 16u
#define PIQ_CHUNK_COLUMNS 32u
#define PIQ_FLOAT_BITS 32u
#define PIQ_MAX_STOP_TOKENS 16u
#define PIQ_NO_TOKEN 4294967295u

enum {
    PIQ_ACTIVATION_SILU,
    PIQ_ACTIVATION_GELU,
    PIQ_ACTIVATION_RELU2,
    PIQ_ACTIVATION_COUNT,
};

enum {
    PIQ_MODEL_EMBEDDING,
    PIQ_MODEL_POSITIONS,
    PIQ_MODEL_FINAL_NORM,
    PIQ_MODEL_HEAD,
    PIQ_MODEL_COUNT,
};

enum {
    PIQ_LAYER_ATTENTION_NORM,
    PIQ_LAYER_QKV,
    PIQ_LAYER_QUERY,
    PIQ_LAYER_KEY,
    PIQ_LAYER_VALUE,
    PIQ_LAYER_QUERY_NORM,
    PIQ_LAYER_KEY_NORM,
    PIQ_LAYER_ATTENTION_SUB_NORM,
    PIQ_LAYER_ATTENTION_OUTPUT,
    PIQ_LAYER_FEED_FORWARD_NORM,
    PIQ_LAYER_GATE,
    PIQ_LAYER_UP,
    PIQ_LAYER_FEED_FORWARD_SUB_NORM,
    PIQ_LAYER_DOWN,
    PIQ_LAYER_COUNT,
};

enum {
    PIQ_OPERATION_KERNELS,
    PIQ_OPERATION_STATUS_TEXT,
    PIQ_OPERATION_PACK,
    PIQ_OPERATION_ARENA_BYTES,
    PIQ_OPERATION_START,
    PIQ_OPERATION_FEED,
    PIQ_OPERATION_RESET,
    PIQ_OPERATION_MULTIPLY,
    PIQ_OPERATION_SAMPLE,
    PIQ_OPERATION_READ,
    PIQ_OPERATION_COUNT,
};

typedef struct {
    uint32_t magic;
    uint32_t version;
    uint32_t checksum;
    uint32_t resident_lines;
    uint32_t lines;
    uint32_t tensors;
    uint32_t layers;
    uint32_t width;
    uint32_t heads;
    uint32_t kv_heads;
    uint32_t head_width;
    uint32_t hidden;
    uint32_t vocabulary;
    uint32_t max_context;
    uint32_t activation;
    uint32_t centred_norms;
    uint32_t rotary;
    uint32_t tokenizer;
    uint32_t tokenizer_bytes;
    uint32_t start_token;
    float norm_epsilon;
    uint32_t stop_tokens[16];
    uint32_t reserved[27];
} piq_header;

typedef struct {
    uint32_t bits;
    uint32_t rows;
    uint32_t columns;
    uint32_t data;
    uint32_t checksum;
    uint32_t bias;
    uint32_t gain;
    uint32_t hadamard;
    uint32_t has_levels;
    int32_t offset;
    float power;
    uint32_t reserved;
    int8_t levels[16];
} piq_tensor;

typedef struct {
    uint64_t operation;
    uint64_t result;
    uint64_t image;
    uint64_t image_bytes;
    uint64_t arena;
    uint64_t arena_bytes;
    uint64_t kernels;
    uint64_t context;
    uint64_t cache;
    uint64_t batch;
    uint64_t threads;
    uint64_t session;
    uint64_t tensor;
    uint64_t input;
    uint64_t count;
    uint64_t output;
    uint64_t outputs;
    uint64_t scales;
    uint64_t base_three;
} piq_host_request;

#endif
