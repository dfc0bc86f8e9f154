/* The serial console. Without a driver its reads never block, on the UART or on USB. */
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "freertos/FreeRTOS.h"
#include "freertos/task.h"
#include "port.h"

enum { NO_KEY = -1, ESCAPE = 0x1B, DELETE = 0x7F };

bool complain(const char *format, ...) {
    va_list values;
    va_start(values, format);
    printf("\nError: ");
    vprintf(format, values);
    printf("\n");
    va_end(values);
    fflush(stdout);
    return false;
}

static int next_key(void) {
    unsigned char key;
    return read(STDIN_FILENO, &key, 1) == 1 ? key : NO_KEY;
}

bool escape_was_pressed(void) {
    int key;
    do key = next_key();
    while (key != NO_KEY && key != ESCAPE);
    return key == ESCAPE;
}

static size_t erase_character(const char *line, size_t length) {
    if (length) printf("\b \b");
    while (length && (line[--length] & 0xC0) == 0x80) continue;
    return length;
}

size_t read_line(char *line, size_t capacity) {
    for (size_t length = 0, dropped = 0;;) {
        fflush(stdout);
        const int key = next_key();
        if (key == NO_KEY) {
            vTaskDelay(1);
        } else if (key == '\b' || key == DELETE) {
            length = erase_character(line, length);
        } else if (key == '\r' || key == '\n') {
            if (length) return dropped ? capacity + dropped : length;
        } else if (key >= ' ' && length == capacity) {
            dropped++;
        } else if (key >= ' ') {
            putchar(line[length++] = (char)key);
        }
    }
}
