#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "piq_posix.h"

const void *piq_posix_map(const char *path, size_t *bytes) {
    struct stat status;
    void *mapped = MAP_FAILED;
    const int file = open(path, O_RDONLY);
    if (file < 0) return NULL;
    if (fstat(file, &status) == 0) {
        *bytes = (size_t)status.st_size;
        /* An empty file cannot be mapped, but it can be refused as an image. */
        mapped = mmap(NULL, *bytes ? *bytes : 1, PROT_READ, MAP_PRIVATE, file, 0);
    }
    close(file);
    return mapped == MAP_FAILED ? NULL : mapped;
}
