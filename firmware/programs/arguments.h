/* The command line of piq-run. */
#ifndef PIQ_ARGUMENTS_H
#define PIQ_ARGUMENTS_H

#include "piq_posix.h"

typedef struct {
    const char *image, *self_test;
    bool prints_hash;
    piq_options options;
    piq_request request;
} arguments;

/* Ends the program on --help or wrong usage. */
arguments read_arguments(int argc, char **argv);

#endif
