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
    const piq_status status =
        piq_encode(model, request->prompt, request->prompt_bytes, request->special, session->prompt,
                   room, count, session->logits, session->logits_bytes);
    /* The scratch space grows with the context, so a longer context is the remedy for both. */
    PIQ_TRY(status == PIQ_ERROR_ARENA ? PIQ_ERROR_CONTEXT : status);
    if (*count) return PIQ_OK;
    if (piq_header_of(model)->start_token == PIQ_NO_TOKEN) return PIQ_ERROR_EMPTY_PROMPT;
    session->prompt[(*count)++] = piq_header_of(model)->start_token;
    return room ? PIQ_OK : PIQ_ERROR_CONTEXT;
}

piq_status piq_begin(piq_session *session, const piq_request *request) {
    if (!session || !request || !request->on_text || !piq_sampling_is_sound(&request->sampling))
        return PIQ_ERROR_ARGUMENT;
    const piq_model *model = &session->model;
    if (!model->tokenizer) return PIQ_ERROR_NO_TOKENIZER;
    const char *text;
    size_t count, bytes = 0;
    piq_reset(session);
    PIQ_TRY(encode_prompt(session, request, &count));
    for (size_t i = 0; i < count && !bytes; i++)
        PIQ_TRY(piq_decode(model, session->prompt[i], false, &text, &bytes));

    const uint32_t room = session->options.context - (uint32_t)count;
    session->generation.request = *request;
    session->generation.prompt_tokens = (uint32_t)count;
    session->generation.step = 0;
    session->generation.steps = request->max_tokens ? piq_min(request->max_tokens, room) : room;
    session->generation.starts_text = !bytes;
    return PIQ_OK;
}

/* Samples the next token from the session's logits, and hands its text on. */
static piq_status emit(piq_session *session) {
    const piq_model *model = &session->model;
    const piq_request *request = &session->generation.request;
    uint32_t *token = &session->generation.token;
    const char *text;
    size_t bytes;
    if (request->on_logits) request->on_logits(request->user, session->logits, model->vocabulary);
    PIQ_TRY(piq_sample(session, session->logits, &request->sampling, session->generation.step++,
                       token));
    PIQ_TRY(piq_decode(model, *token, false, &text, &bytes));
    if (session->generation.starts_text && bytes) {
        PIQ_TRY(piq_decode(model, *token, true, &text, &bytes));
        session->generation.starts_text = false;
    }
    if (piq_is_stop(model, *token) || !request->on_text(request->user, text, bytes))
        session->generation.steps = 0;
    return PIQ_OK;
}

piq_status piq_step(piq_session *session, bool *more) {
    if (!session || !more) return PIQ_ERROR_ARGUMENT;
    *more = false;
    if (session->generation.step >= session->generation.steps) return PIQ_OK;
    const uint32_t prompt_tokens = session->generation.prompt_tokens;
    const uint32_t unread = prompt_tokens - piq_min(session->position, prompt_tokens);
    const uint32_t *tokens =
        unread ? session->prompt + session->position : &session->generation.token;
    const uint32_t count = unread ? piq_min(unread, session->options.batch) : 1;
    const bool samples = count >= unread;
    PIQ_TRY(piq_feed(session, tokens, count, session->logits, samples));
    if (samples) PIQ_TRY(emit(session));
    *more = session->generation.step < session->generation.steps;
    return PIQ_OK;
}

piq_status piq_generate(piq_session *session, const piq_request *request) {
    PIQ_TRY(piq_begin(session, request));
    for (bool more = true; more;) PIQ_TRY(piq_step(session, &more));
    return PIQ_OK;
}
