#include "terminal.h"

#include <stdio.h>

/* Those from U+0080 to U+009F are two bytes that begin with C2, and a token may end between them.
 */
void piq_show(piq_terminal *terminal, const char *text, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) {
        const unsigned char byte = (unsigned char)text[i];
        const bool high_control = terminal->holds_c2 && byte >= 0x80 && byte < 0xA0;
        if (terminal->holds_c2 && !high_control) putchar(0xC2);
        terminal->holds_c2 = byte == 0xC2;
        if (high_control || byte == 0x7F || (byte < ' ' && byte != '\n' && byte != '\t'))
            printf("\\x%02x", byte);
        else if (!terminal->holds_c2) putchar(byte);
    }
}
