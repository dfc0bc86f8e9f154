"""Generated from the Python catalogue by scripts/update-generated.

A float32 is given by its bits, since MicroPython may not read a decimal exactly.
"""

# ruff: noqa: E501
# fmt: off
BLOCK = 256
ACTIVATION_MAX = 127
MAX_COLUMNS = 32768
MAX_ROWS = 1048576
MAX_LAYERS = 1024
MAX_CONTEXT = 16777216
SUM_LANES = 8
HADAMARD_POINTS = 64
HADAMARD_NORMS = (1065353216, 1060439283, 1056964608, 1052050675, 1048576000, 1043662067, 1040187392)
EXP_LIMIT = 1115684864
LOG2_E = 1069066811
ROUNDING_SHIFT = 1262485504
LN2_HIGH = 1060208640
LN2_LOW = 3109978243
EXP_COEFFICIENTS = (1065353216, 1065353216, 1056964349, 1042983897, 1026266504, 1007169795)
GELU_COEFFICIENTS = (1070350890, 1032987257)
PHASE_BITS = 32
RADIANS_PER_PHASE = 818483163
SINE_COEFFICIENTS = (1065353216, 3190467232, 1007190746, 3108793651)
COSINE_COEFFICIENTS = (1065353216, 3204448221, 1026203594, 3132242618)
RANDOM_INCREMENT = 2654435769
RANDOM_MULTIPLIERS = (2246822507, 3266489909)
RANDOM_SHIFTS = (16, 13, 16)
RANDOM_BITS = 24
SAMPLING_BITS = 30
MAGIC = 1230063952
VERSION = 2
LINE_BYTES = 64
SECTOR_BYTES = 512
GROUP_ROWS = 16
CHUNK_COLUMNS = 32
FLOAT_BITS = 32
MAX_STOP_TOKENS = 16
NO_TOKEN = 4294967295
ACTIVATION_SILU = 0
ACTIVATION_GELU = 1
ACTIVATION_RELU2 = 2
MODEL_SLOTS = ('embedding', 'positions', 'final_norm', 'head')
LAYER_SLOTS = ('attention_norm', 'qkv', 'query', 'key', 'value', 'query_norm', 'key_norm', 'attention_sub_norm', 'attention_output', 'feed_forward_norm', 'gate', 'up', 'feed_forward_sub_norm', 'down')
HEADER_BYTES = 256
PAGE_BYTES = 12
HEADER_FIELDS = (('magic', '<I', 0), ('version', '<I', 4), ('checksum', '<I', 8), ('resident_lines', '<I', 12), ('lines', '<I', 16), ('tensors', '<I', 20), ('layers', '<I', 24), ('width', '<I', 28), ('heads', '<I', 32), ('kv_heads', '<I', 36), ('head_width', '<I', 40), ('hidden', '<I', 44), ('vocabulary', '<I', 48), ('max_context', '<I', 52), ('activation', '<I', 56), ('centred_norms', '<I', 60), ('rotary', '<I', 64), ('tokenizer', '<I', 68), ('tokenizer_bytes', '<I', 72), ('start_token', '<I', 76), ('norm_epsilon', '<f', 80), ('stop_tokens', '<16I', 84), ('pages', '<I', 148), ('page_table', '<I', 152), ('page_lines', '<I', 156), ('fingerprint', '<I', 160))
UNCHECKED_BYTES = 12
TENSOR_FIELDS = (('bits', '<I', 0), ('rows', '<I', 4), ('columns', '<I', 8), ('data', '<I', 12), ('page_rows', '<I', 16), ('bias', '<I', 20), ('gain', '<I', 24), ('hadamard', '<I', 28), ('has_levels', '<I', 32), ('offset', '<i', 36), ('power', '<f', 40), ('levels', '<16b', 48))
CACHES = ('float32', 'int8', 'piq4', 'piq3', 'lloyd4', 'lloyd3')
TOKENIZER_VERSION = 1
TOKENIZER_SETTINGS = ('version', 'normalizer', 'metaspace', 'space_mark', 'splitter', 'splits_digits', 'strips_space')
TOKENIZER_ARRAYS = ('text', 'string_starts', 'prefix', 'byte_tokens', 'characters', 'character_tokens', 'merge_starts', 'merge_rights', 'merge_ranks', 'merge_results', 'raw_strings', 'raw_tokens', 'normalized_strings', 'normalized_tokens', 'word_strings', 'word_tokens', 'class_starts', 'classes', 'combining_starts', 'combining_classes', 'decomposed', 'decomposed_parts', 'composed_firsts', 'composed_seconds', 'composed')
NORMALIZER_NONE = 0
NORMALIZER_NFC = 1
NORMALIZER_SPACES = 2
NORMALIZER_PREFIXED_SPACES = 3
METASPACE_NONE = 0
METASPACE_NEVER = 1
METASPACE_FIRST = 2
METASPACE_ALWAYS = 3
SPLITTER_NONE = 0
SPLITTER_SPACES = 1
SPLITTER_SPACE_RUNS = 2
SPLITTER_GPT2 = 3
SPLITTER_LLAMA3 = 4
SPLITTER_QWEN2 = 5
