/* From a prompt to the text that follows it. */
#include "session.h"

bool piq_is_stop(const piq_model *model, uint32_t token) {
    for (uint32_t i = 0; i < PIQ_MAX_STOP_TOKENS; i++)
        if (piq_header_of(model)->stop_tokens[i] == token) return true;
    return false;
}

static piq_status encode_prompt(piq_session *session, const piq_request *request, size_t *count) {
    const piq_model *model = &session->model;
    /* The context must also hold one new token. */
    const size_t room = session->options.context - 1;
    PIQ_TRY(piq_encode(model, request->prompt, request->prompt_bytes, request->special, session->prompt, room,
                       count, session->logits, session->logits_bytes));
    if (*count) return PIQ_OK;
    if (piq_header_of(model)->start_token == PIQ_NO_TOKEN) return PIQ_ERROR_EMPTY_PROMPT;
    session->prompt[(*count)++] = piq_header_of(model)->start_token;
    return room ? PIQ_OK : PIQ_ERROR_CONTEXT;
}

piq_status piq_generate(piq_session *session, const piq_request *request) {
    if (!session || !request || !request->on_text) return PIQ_ERROR_ARGUMENT;
    const piq_model *model = &session->model;
    if (!model->tokenizer) return PIQ_ERROR_NO_TOKENIZER;
    const char *text;
    size_t count, bytes = 0;
    PIQ_TRY(encode_prompt(session, request, &count));
    for (size_t i = 0; i < count && !bytes; i++) PIQ_TRY(piq_decode(model, session->prompt[i], false, &text, &bytes));
    bool starts_text = !bytes;

    const uint32_t room = session->options.context - (uint32_t)count;
    const uint32_t steps = request->max_tokens ? piq_min(request->max_tokens, room) : room;
    uint32_t token;
    piq_reset(session);
    for (uint32_t step = 0; step < steps; step++) {
        PIQ_TRY(piq_feed(session, step ? &token : session->prompt, step ? 1 : count, session->logits, 1));
        if (request->on_logits) request->on_logits(request->user, session->logits, model->vocabulary);
        PIQ_TRY(piq_sample(session, session->logits, &request->sampling, step, &token));
        if (piq_is_stop(model, token)) break;
        PIQ_TRY(piq_decode(model, token, false, &text, &bytes));
        if (starts_text && bytes) {
            PIQ_TRY(piq_decode(model, token, true, &text, &bytes));
            starts_text = false;
        }
        if (!request->on_text(request->user, text, bytes)) break;
    }
    return PIQ_OK;
}
