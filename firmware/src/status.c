#include "piq.h"

const char *piq_status_text(piq_status status) {
    switch (status) {
    case PIQ_OK: return "no error";
    case PIQ_ERROR_ARGUMENT: return "an argument is missing or out of range";
    case PIQ_ERROR_NOT_AN_IMAGE: return "this is no model image; `piq-hw firmware` makes one";
    case PIQ_ERROR_VERSION: return "the image was made for another version of the runtime";
    case PIQ_ERROR_TRUNCATED: return "the image is cut short";
    case PIQ_ERROR_CHECKSUM: return "the image is damaged: a checksum fails";
    case PIQ_ERROR_MALFORMED: return "the image is damaged: its tables do not agree";
    case PIQ_ERROR_MISALIGNED: return "the address of the image or a buffer is no multiple of 4";
    case PIQ_ERROR_ARENA: return "the arena is too small; piq_arena_bytes gives its size";
    case PIQ_ERROR_CONTEXT: return "there are more tokens than the context holds";
    case PIQ_ERROR_EMPTY_PROMPT: return "the prompt is empty, and the model has no start token";
    case PIQ_ERROR_TOKEN: return "a token is outside the vocabulary";
    case PIQ_ERROR_TEXT: return "the text is not UTF-8";
    case PIQ_ERROR_NO_TOKENIZER: return "the image has no tokenizer";
    case PIQ_ERROR_KERNELS: return "this CPU or this build does not have those kernels";
    case PIQ_ERROR_ARITHMETIC:
        return "floats are fused or flushed: build with -ffp-contract=off and no -ffast-math";
    case PIQ_ERROR_NOT_FINITE: return "the model overflows float32, so its logits are not finite";
    case PIQ_ERROR_STORAGE: return "the storage failed";
    case PIQ_ERROR_ACCELERATOR: return "the accelerator failed, or the image needs one";
    case PIQ_ERROR_BUFFER: return "a page's buffer is missing or too small; see piq_measure";
    case PIQ_ERROR_STOPPED: return "the yield hook stopped the work";
    case PIQ_ERROR_OTHER_MODEL: return "the accelerator's weights are from another .piq file";
    }
    return "unknown status";
}
