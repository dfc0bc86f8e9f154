/* Serves requests from a file that both sides map, for runs in an emulator. It prints the file's
 * address, then answers each byte of its input with the status of the request at the file's start.
 */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host.h"

int main(int argc, char **argv) {
    struct stat status;
    const int file = argc == 2 ? atoi(argv[1]) : -1;
    void *shared = fstat(file, &status) ? MAP_FAILED
                                        : mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE,
                                               MAP_SHARED, file, 0);
    const uint64_t address = (uintptr_t)shared;
    if (shared == MAP_FAILED || write(STDOUT_FILENO, &address, sizeof address) < 0) {
        perror("error: cannot map the shared memory");
        return 1;
    }
    for (uint8_t byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        byte = (uint8_t)piq_host_call(shared);
        if (write(STDOUT_FILENO, &byte, 1) < 0) return 1;
    }
    return 0;
}
