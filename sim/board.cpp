// The accelerator's Verilog on a simulated board, with its C driver: a library for Python.
// model.h, which the build writes, has the compiled design and a table of its pins.

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "memory.h"
#include "model.h"
#include "piq_fpga.h"

namespace {

struct Settings {
    uint64_t ports, latency, period_cycles, period_beats, vector_latency;
    uint64_t patience; // cycles without a transfer, after which the accelerator counts as hung
};

class Board {
  public:
    Region weights, vectors;
    piq_fpga driver{};
    std::string fault;
    Model model;

    explicit Board(const Settings &settings)
        : pins(model.pins()), patience(settings.patience),
          vector_reads(pins, "m_axi_vectors_", vectors, {settings.vector_latency, 1, 1}, fault),
          vector_writes(pins, "m_axi_vectors_", vectors, settings.vector_latency, fault) {
        const Timing timing{settings.latency, settings.period_cycles, settings.period_beats};
        for (uint64_t port = 0; port < settings.ports; port++)
            weight_reads.emplace_back(pins, "m_axi_weights" + std::to_string(port) + "_", weights,
                                      timing, fault);
        for (const char *name : {"s_axi_bready", "s_axi_rready"}) pins.at(name).set(1);
        pins.at("s_axi_wstrb").set(0xF);
        model.settle();
        model.clock();
        pins.at("aresetn").set(1);
    }

    uint32_t read(uint32_t offset) {
        pins.at("s_axi_araddr").set(offset);
        handshake({pins.at("s_axi_arvalid")}, pins.at("s_axi_arready"));
        return uint32_t(until(pins.at("s_axi_rvalid"), pins.at("s_axi_rdata")));
    }

    void write(uint32_t offset, uint32_t value) {
        pins.at("s_axi_awaddr").set(offset);
        pins.at("s_axi_wdata").set(value);
        handshake({pins.at("s_axi_awvalid"), pins.at("s_axi_wvalid")}, pins.at("s_axi_awready"));
        until(pins.at("s_axi_bvalid"), pins.at("s_axi_bresp"));
    }

    bool wait() {
        const Pin irq = pins.at("irq");
        return until(irq, irq);
    }

  private:
    Pins pins;
    uint64_t patience, cycle = 0;
    std::vector<ReadPort> weight_reads;
    ReadPort vector_reads;
    WritePort vector_writes;

    void handshake(std::initializer_list<Pin> valids, Pin ready) {
        for (Pin valid : valids) valid.set(1);
        until(ready, ready);
        for (Pin valid : valids) valid.set(0);
    }

    // Runs to the end of the first cycle in which `flag` is set, and gives that cycle's `value`.
    uint64_t until(Pin flag, Pin value) {
        for (uint64_t quiet = 0; quiet < patience && fault.empty(); quiet++) {
            for (ReadPort &port : weight_reads) port.drive(cycle);
            vector_reads.drive(cycle);
            vector_writes.drive(cycle);
            model.settle();
            bool moved = vector_reads.sample(cycle);
            moved |= vector_writes.sample(cycle);
            for (ReadPort &port : weight_reads) moved |= port.sample(cycle);
            const bool reached = flag.get();
            const uint64_t result = value.get();
            model.clock();
            cycle++;
            if (reached) return result;
            if (moved) quiet = 0;
        }
        if (fault.empty()) fault = "the accelerator hangs";
        return 0;
    }
};

Board &board_of(void *user) { return *static_cast<Board *>(user); }

} // namespace

#pragma GCC visibility push(default)
extern "C" {

void *board_open(const Settings *settings) { return new Board(*settings); }
void board_close(void *board) { delete &board_of(board); }

uint32_t board_read(void *board, uint32_t offset) { return board_of(board).read(offset); }
void board_write(void *board, uint32_t offset, uint32_t value) {
    board_of(board).write(offset, value);
}
bool board_wait(void *board) { return board_of(board).wait(); }

// Gives the driver a weight image and room for vectors, and fills the runtime's hook.
int board_load(void *user, const Region *weights, const Region *vectors, piq_accelerator *hook) {
    Board &board = board_of(user);
    board.weights = *weights;
    board.vectors = *vectors;
    piq_fpga_port port{};
    port.read = board_read;
    port.write = board_write;
    port.wait = board_wait;
    port.user = user;
    port.vectors = vectors->data;
    port.vector_bytes = vectors->bytes;
    port.vectors_address = vectors->address;
    port.weights_address = weights->address;
    const piq_status status = piq_fpga_open(&board.driver, &port, weights->data, weights->bytes);
    *hook = piq_fpga_accelerator(&board.driver);
    return status;
}

int board_multiply(void *board, uint32_t tensor, uint32_t rows, uint32_t columns,
                   const int8_t *activations, float *sums) {
    return piq_fpga_multiply(&board_of(board).driver, tensor, rows, columns, activations, sums);
}

// What the memory model or the driver has seen go wrong, or NULL.
const char *board_fault(void *user) {
    const Board &board = board_of(user);
    if (!board.fault.empty()) return board.fault.c_str();
    return board.driver.error ? piq_fpga_error_text(board.driver.error) : nullptr;
}

#ifdef WAVES
bool board_trace(void *board, const char *path, uint64_t cycles) {
    return board_of(board).model.trace(path, cycles);
}
bool board_end_trace(void *board) { return board_of(board).model.end_trace(); }
#endif
}
#pragma GCC visibility pop
