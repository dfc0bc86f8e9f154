#include "host.h"

#ifdef __wasm__
static piq_threads threads_of(const piq_host_request *request) {
    (void)request;
    return (piq_threads){0};
}
#else
#include "../posix/piq_posix.h"

static piq_threads threads_of(const piq_host_request *request) {
    return piq_posix_threads((uint32_t)request->threads);
}
#endif

static void *at(uint64_t address) { return (void *)(uintptr_t)address; }

static void give_text(const piq_host_request *request, const char *text) {
    char *output = at(request->output);
    while (text && *text) *output++ = *text++;
    *output = 0;
}

static piq_status start(piq_host_request *request, bool measure_only) {
    const piq_options options = {
        .context = (uint32_t)request->context,
        .batch = (uint32_t)request->batch,
        .cache = (piq_cache)request->cache,
        .kernels = at(request->kernels),
        .threads = threads_of(request),
        .accelerator = {.multiply = (piq_multiply_hook *)(uintptr_t)request->accelerator,
                        .user = at(request->accelerator_user)},
    };
    piq_model model;
    piq_session *session = NULL;
    size_t bytes = (size_t)request->arena_bytes;
    PIQ_TRY(piq_attach(&model, at(request->image), (size_t)request->image_bytes, NULL));
    PIQ_TRY(measure_only ? piq_arena_bytes(&model, &options, &bytes)
                         : piq_start(&session, &model, &options, at(request->arena), bytes));
    request->result = measure_only ? bytes : (uintptr_t)session;
    return PIQ_OK;
}

/* Touches every line of one thread's share of the input, as `outputs` streams side by side. */
static void read_share(void *job, uint32_t index, uint32_t thread) {
    const piq_host_request *request = job;
    const size_t streams = (size_t)request->outputs;
    const size_t length =
        (size_t)(request->count / request->threads / streams / PIQ_LINE_BYTES) * PIQ_LINE_BYTES;
    const volatile uint8_t *start = (const uint8_t *)at(request->input) + index * streams * length;
    (void)thread;
    for (size_t offset = 0; offset < length; offset += PIQ_LINE_BYTES)
        for (size_t stream = 0; stream < streams; stream++) (void)start[stream * length + offset];
}

piq_status piq_host_call(piq_host_request *request) {
    piq_session *session = at(request->session);
    uint32_t token;
    switch (request->operation) {
    case PIQ_OPERATION_KERNELS:
        give_text(request, piq_kernels((uint32_t)request->count));
        return PIQ_OK;
    case PIQ_OPERATION_STATUS_TEXT:
        give_text(request, piq_status_text((piq_status)request->count));
        return PIQ_OK;
    case PIQ_OPERATION_PACK:
        piq_pack(at(request->output), at(request->tensor), at(request->input), request->base_three,
                 at(request->scales), threads_of(request));
        return PIQ_OK;
    case PIQ_OPERATION_ARENA_BYTES: return start(request, true);
    case PIQ_OPERATION_START: return start(request, false);
    case PIQ_OPERATION_FEED:
        return piq_feed(session, at(request->input), (size_t)request->count, at(request->output),
                        (size_t)request->outputs);
    case PIQ_OPERATION_RESET: piq_reset(session); return PIQ_OK;
    case PIQ_OPERATION_REWIND: return piq_rewind(session, (uint32_t)request->count);
    case PIQ_OPERATION_MULTIPLY:
        /* Benchmarks repeat it here, so that they time no Python. */
        for (uint64_t i = 0; i < request->count; i++)
            PIQ_TRY(piq_multiply(session, (uint32_t)request->tensor, at(request->input),
                                 at(request->output)));
        return PIQ_OK;
    case PIQ_OPERATION_READ: {
        const piq_threads threads = threads_of(request);
        if (!threads.run) return PIQ_ERROR_ARGUMENT;
        threads.run(threads.user, threads.count, read_share, request, threads.count);
        return PIQ_OK;
    }
    case PIQ_OPERATION_SAMPLE:
        PIQ_TRY(piq_sample(session, at(request->output), at(request->input),
                           (uint32_t)request->count, &token));
        request->result = token;
        return PIQ_OK;
    }
    return PIQ_ERROR_ARGUMENT;
}
