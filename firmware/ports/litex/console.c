/* The UART. */
#include "board.h"

enum { RECEIVED_EVENT = 2 };

void print_byte(char byte) {
    if (byte == '\n') print_byte('\r');
    while (CSR(UART_TXFULL)) continue;
    CSR(UART_RXTX) = (uint8_t)byte;
}

void print(const char *text) {
    while (*text) print_byte(*text++);
}

void print_number(uint32_t number) {
    if (number >= 10) print_number(number / 10);
    print_byte((char)('0' + number % 10));
}

/* Does nothing, in a way that tells the simulator that the program only waits for a key. */
static void rest(void) { __asm__ volatile("addi zero, zero, 1"); }

char read_key(void) {
    while (CSR(UART_RXEMPTY)) rest();
    const char key = (char)CSR(UART_RXTX);
    CSR(UART_EV_PENDING) = RECEIVED_EVENT;
    return key;
}

_Noreturn void fail(const char *cause, const char *remedy) {
    print("\nError: ");
    print(cause);
    print(". ");
    print(remedy);
    print("\n");
    for (;;) rest();
}
