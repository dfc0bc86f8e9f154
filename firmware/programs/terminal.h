/* A model's text on standard output. It can hold control characters, which a terminal would obey.
 */
#ifndef PIQ_TERMINAL_H
#define PIQ_TERMINAL_H

#include <stdbool.h>
#include <stddef.h>

/* Start from all zeros. */
typedef struct {
    bool holds_c2;
} piq_terminal;

/* Writes control characters, but for newlines and tabs, as \xNN. */
void piq_show(piq_terminal *terminal, const char *text, size_t bytes);

#endif
