// The board around the standalone system: its flash, and a terminal on its UART.
//
// Arguments: FLASH_OFFSET CYCLES_A_BIT PROGRAM_ADDRESS MARK_ADDRESS PATIENCE
// Files: flash.bin; keys.txt, typed while the program waits; owners.bin, a uint16 for each word
// of the program that says whom its cycles count for, or 0 for whoever ran before.
// Output, a line for each event:
//   byte VALUE             the UART sent it
//   sdram MODE REFRESHES   the mode register was set, so many refreshes after a precharge
//   cycles N N ...         each owner's, up to the instruction at the mark or to the end
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <vector>

#include "Vstandalone.h"

namespace {

constexpr uint32_t REST = 0x00100013; // addi zero, zero, 1
constexpr int FRAME_BITS = 10;

[[noreturn]] void fail(const char *cause) {
    std::fprintf(stderr, "error: %s\n", cause);
    std::exit(1);
}

std::vector<uint8_t> read_file(const char *name) {
    std::ifstream file(name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

// Knows the plain read command. What was never written is all ones.
struct Flash {
    std::vector<uint8_t> data;
    uint64_t offset, edges = 0;
    uint32_t request = 0;
    bool clock = false;

    void tick(Vstandalone &pins) {
        if (pins.spiflash_cs_n) {
            edges = 0;
        } else if (pins.spiflash_clk && !clock) {
            if (edges++ < 32) request = request << 1 | pins.spiflash_mosi;
        } else if (!pins.spiflash_clk && clock && edges >= 32) {
            if (request >> 24 != 0x03) fail("the flash got an unknown command");
            const uint64_t place = (request & 0xFFFFFF) + (edges - 32) / 8 - offset;
            pins.spiflash_miso = place >= data.size() || (data[place] >> (7 - edges % 8) & 1);
        }
        clock = pins.spiflash_clk;
    }
};

struct Terminal {
    std::vector<uint8_t> keys;
    uint64_t bit_cycles, quiet = 0, receiving = 0, typed = 0, typing = 0;
    unsigned frame = 0;

    void tick(Vstandalone &pins) {
        if (receiving || !pins.serial_tx) {
            quiet = 0;
            if (++receiving % bit_cycles == bit_cycles / 2) {
                frame = frame >> 1 | pins.serial_tx << (FRAME_BITS - 1);
                if (receiving / bit_cycles == FRAME_BITS - 1) end_frame();
            }
        }
        quiet++;
        if (!typing) return;
        const unsigned sent = keys[typed - 1] << 1 | 1 << (FRAME_BITS - 1);
        pins.serial_rx = sent >> (FRAME_BITS - 1 - --typing / bit_cycles) & 1;
        quiet = 0;
    }

    void end_frame() {
        if (!(frame >> (FRAME_BITS - 1))) fail("the UART sent no stop bit");
        std::printf("byte %u\n", frame >> 1 & 0xFF);
        std::fflush(stdout);
        receiving = 0;
    }

    // Whether there is more to do while the program rests.
    bool goes_on() {
        if (quiet < 2 * bit_cycles) return true;
        if (typed == keys.size()) return false;
        typed++, typing = FRAME_BITS * bit_cycles, quiet = 0;
        return true;
    }
};

// LiteDRAM's model stores data whether or not the chip was set up.
struct SdramStart {
    enum { MODE = 0b10000, REFRESH = 0b10001, PRECHARGE = 0b10010, ACTIVATE = 0b10011 };
    int refreshes = 0;
    bool ready = false;

    void tick(const Vstandalone &pins) {
        if (pins.sdram_command == PRECHARGE) refreshes = 0;
        if (pins.sdram_command == REFRESH) refreshes++;
        if (pins.sdram_command == ACTIVATE && !ready) fail("the SDRAM was used before its set-up");
        if (pins.sdram_command != MODE) return;
        std::printf("sdram %u %d\n", pins.sdram_a, refreshes);
        ready = true;
    }
};

// An instruction takes the cycles since the one before it.
struct Profile {
    std::vector<uint8_t> owners;
    uint32_t start, mark;
    std::vector<uint64_t> cycles{0};
    uint64_t counted = 0;
    size_t owner = 0;

    void retire(uint32_t pc, uint64_t cycle) {
        if (pc == mark) report();
        const size_t place = (pc - start) / 2;
        if (place < owners.size() && (owners[place] || owners[place + 1])) {
            owner = owners[place] | owners[place + 1] << 8;
            if (owner >= cycles.size()) cycles.resize(owner + 1);
        }
        cycles[owner] += cycle - counted;
        counted = cycle;
    }

    void report() {
        std::printf("cycles");
        for (uint64_t &count : cycles) std::printf(" %llu", (unsigned long long)count), count = 0;
        std::printf("\n");
        std::fflush(stdout);
    }
};

} // namespace

int main(int argc, char **argv) {
    if (argc != 6) fail("five arguments are needed");
    const auto number = [&](int n) { return std::strtoull(argv[n], nullptr, 10); };
    Flash flash{read_file("flash.bin"), number(1)};
    Terminal terminal{read_file("keys.txt"), number(2)};
    Profile profile{read_file("owners.bin"), uint32_t(number(3)), uint32_t(number(4))};
    SdramStart sdram;
    const uint64_t patience = number(5);

    // Registers and RAM with no initial value start as noise, as they may on a board.
    Verilated::randReset(2);
    Verilated::randSeed(1);
    Vstandalone pins;
    pins.serial_rx = pins.spiflash_miso = 1;
    for (uint64_t cycle = 0, marked = 0;; cycle++) {
        pins.reset = cycle < 8;
        pins.clock = 0;
        pins.eval();
        pins.clock = 1;
        pins.eval();
        if (pins.reset) continue;
        flash.tick(pins);
        terminal.tick(pins);
        sdram.tick(pins);
        if (std::min(cycle - marked, terminal.quiet) > patience) fail("the program hangs");
        if (!pins.retires) continue;
        profile.retire(pins.pc, cycle);
        if (pins.pc == profile.mark) marked = cycle;
        if (pins.instruction == REST && !terminal.goes_on()) break;
    }
    profile.report();
}
