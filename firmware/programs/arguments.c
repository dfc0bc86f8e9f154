#include "arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef PIQ_CONTEXT
#define PIQ_CONTEXT 0
#endif

static const char help[] =
    "Usage: piq-run IMAGE [OPTIONS]\n\n"
    "  Generate text from a model's image, which `piq-hw firmware` writes.\n\n"
    "  Example:\n"
    "    piq-run model.piqi -p \"Once upon a time\" -n 32 --temperature 0.8\n\n"
    "Options:\n"
    "  -p, --prompt TEXT   The text to continue.\n"
    "  -n, --max-tokens N  Generate at most this many.  [default: 64]\n"
    "  --temperature T     0 takes the likeliest token.  [default: 0]\n"
    "  --top-k K           Sample among the K likeliest tokens.\n"
    "  --top-p P           Sample among the likeliest that sum to P.\n"
    "  --seed N            The same seed gives the same text.  [default: 0]\n"
    "  --special           Read names such as <s> as control tokens.\n"
    "  --context N         Tokens to make room for.  [default: set by the build]\n"
    "  --cache FORMAT      Of the key-value cache: float32, int8, lloyd4, lloyd3, piq4 or piq3.\n"
    "  --threads N         They change no result.  [default: one a core]\n"
    "  --kernels NAME      Such as scalar.  [default: the fastest]\n"
    "  --hash              Print logits_sha256, as `piq-hw run --json` does.\n"
    "  --self-test FILE    Compare the logits with the reference's, in self-test.txt.\n";

enum {
    TEMPERATURE = 256,
    TOP_K,
    TOP_P,
    SEED,
    SPECIAL,
    CONTEXT,
    CACHE,
    THREADS,
    KERNELS,
    HASH,
    SELF_TEST
};

static const struct option known[] = {
    {"help", no_argument, NULL, 'h'},
    {"prompt", required_argument, NULL, 'p'},
    {"max-tokens", required_argument, NULL, 'n'},
    {"temperature", required_argument, NULL, TEMPERATURE},
    {"top-k", required_argument, NULL, TOP_K},
    {"top-p", required_argument, NULL, TOP_P},
    {"seed", required_argument, NULL, SEED},
    {"special", no_argument, NULL, SPECIAL},
    {"context", required_argument, NULL, CONTEXT},
    {"cache", required_argument, NULL, CACHE},
    {"threads", required_argument, NULL, THREADS},
    {"kernels", required_argument, NULL, KERNELS},
    {"hash", no_argument, NULL, HASH},
    {"self-test", required_argument, NULL, SELF_TEST},
    {NULL, 0, NULL, 0},
};

static _Noreturn void wrong_usage(const char *remedy) {
    fprintf(stderr, "Error: %s\n", remedy);
    exit(2);
}

static double number(double least, double most, const char *remedy) {
    char *end;
    const double value = strtod(optarg, &end);
    if (end == optarg || *end || !(value >= least && value <= most)) wrong_usage(remedy);
    return value;
}

static uint32_t whole_number(uint32_t least, uint32_t most, const char *name) {
    char remedy[80];
    snprintf(remedy, sizeof remedy, "%s takes a whole number from %lu to %lu.", name,
             (unsigned long)least, (unsigned long)most);
    const double value = number(least, most, remedy);
    if (value != (uint32_t)value) wrong_usage(remedy);
    return (uint32_t)value;
}

static piq_cache cache_format(void) {
    static const char *const names[] = {
        [PIQ_CACHE_FLOAT32] = "float32", [PIQ_CACHE_INT8] = "int8",
        [PIQ_CACHE_PIQ4] = "piq4",       [PIQ_CACHE_PIQ3] = "piq3",
        [PIQ_CACHE_LLOYD4] = "lloyd4",   [PIQ_CACHE_LLOYD3] = "lloyd3",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (!strcmp(optarg, names[i])) return (piq_cache)i;
    wrong_usage("--cache takes float32, int8, lloyd4, lloyd3, piq4 or piq3.");
    return PIQ_CACHE_FLOAT32;
}

arguments read_arguments(int argc, char **argv) {
    arguments given = {
        .options = {.context = PIQ_CONTEXT, .threads = piq_posix_threads(0)},
        .request = {.prompt = "", .max_tokens = 64},
    };
    piq_sampling *sampling = &given.request.sampling;
    for (int option; (option = getopt_long(argc, argv, "hp:n:", known, NULL)) != -1;) {
        switch (option) {
        case 'h': fputs(help, stdout); exit(0);
        case 'p': given.request.prompt = optarg; break;
        case 'n': given.request.max_tokens = whole_number(1, UINT32_MAX, "-n"); break;
        case TEMPERATURE:
            sampling->temperature = (float)number(0, 1e6, "--temperature takes 0 to 1000000.");
            break;
        case TOP_K: sampling->top_k = whole_number(0, UINT32_MAX, "--top-k"); break;
        case TOP_P:
            sampling->top_p =
                (float)number(0x1p-126, 1, "--top-p takes more than 0 and at most 1.");
            break;
        case SEED: sampling->seed = whole_number(0, UINT32_MAX, "--seed"); break;
        case SPECIAL: given.request.special = true; break;
        case CONTEXT: given.options.context = whole_number(1, UINT32_MAX, "--context"); break;
        case CACHE: given.options.cache = cache_format(); break;
        case THREADS:
            given.options.threads = piq_posix_threads(whole_number(1, 255, "--threads"));
            break;
        case KERNELS: given.options.kernels = optarg; break;
        case HASH: given.prints_hash = true; break;
        case SELF_TEST: given.self_test = optarg; break;
        default: wrong_usage("see piq-run --help for the options.");
        }
    }
    if (optind != argc - 1)
        wrong_usage("name one image, and quote the prompt. See piq-run --help.");
    given.image = argv[optind];
    given.request.prompt_bytes = strlen(given.request.prompt);
    return given;
}
