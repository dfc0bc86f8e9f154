/* Threads and files for the runtime, on Linux and macOS. */
#ifndef PIQ_POSIX_H
#define PIQ_POSIX_H

#include "piq.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Up to `count` threads of the process's one pool; 0 takes one for each core. */
piq_threads piq_posix_threads(uint32_t count);

/* Maps a file for reading until the process ends. Gives NULL and sets errno if it cannot. */
const void *piq_posix_map(const char *path, size_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
