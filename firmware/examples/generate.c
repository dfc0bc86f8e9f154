/* Continues a text: piq-example model.piqi "Once upon a time" */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "piq_posix.h"

static bool print(void *file, const char *text, size_t bytes) {
    return fwrite(text, 1, bytes, file) == bytes && fflush(file) == 0;
}

int main(int argc, char **argv) {
    size_t image_bytes, arena_bytes;
    const void *image = argc == 3 ? piq_posix_map(argv[1], &image_bytes) : NULL;
    if (!image) return fputs("Give a model's image and a prompt.\n", stderr), 2;

    const piq_options options = {.threads = piq_posix_threads(0)};
    piq_request request = {.prompt = argv[2], .max_tokens = 64, .on_text = print, .user = stdout};
    request.prompt_bytes = strlen(request.prompt);
    piq_model model;
    piq_session *session;
    piq_status status = piq_open(&model, image, image_bytes, NULL);
    if (!status) status = piq_arena_bytes(&model, &options, &arena_bytes);
    void *arena = status ? NULL : malloc(arena_bytes);
    if (!status) status = piq_start(&session, &model, &options, arena, arena_bytes);
    if (!status) status = piq_generate(session, &request);
    if (status) fprintf(stderr, "Error: %s.\n", piq_status_text(status));
    free(arena);
    return status != PIQ_OK;
}
