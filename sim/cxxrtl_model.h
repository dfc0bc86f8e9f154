// The accelerator as CXXRTL compiles it, which needs only a C++ compiler. PINS lists its ports.
#pragma once

#include <cstdio>
#include <utility>

#include "design.h"
#include "pins.h"
#ifdef WAVES
#include <cxxrtl/cxxrtl_vcd.h>
#endif

class Model {
  public:
    Pins pins() {
#define PIN(name, mangled, bits) {#name, pin(top.mangled)},
        return {PINS};
    }

#ifdef WAVES
    bool trace(const char *path, uint64_t cycles) {
        samples_wanted = 2 * cycles;
        cxxrtl::debug_items items;
        top.debug_info(&items, nullptr, "piq_accelerator ");
        vcd.timescale(1, "ns");
        // A name with a dollar is a temporary.
        vcd.add(items, [](const std::string &name, const cxxrtl::debug_item &item) {
            return item.type != cxxrtl::debug_item::MEMORY && name.find('$') == name.npos;
        });
        return (file = std::fopen(path, "wb"));
    }

    bool end_trace() {
        const bool failed = std::ferror(file);
        return !std::fclose(std::exchange(file, nullptr)) && !failed;
    }

    void settle() { half_cycle(false); }
    void clock() { half_cycle(true); }
#else
    // One evaluation a cycle: it gives the outputs before the edge, and the state after it.
    void settle() {
        top.prev_p_aclk.set(false);
        top.p_aclk.set(true);
        top.eval();
    }

    void clock() { top.commit(); }
#endif

  private:
    cxxrtl_design::p_piq__accelerator top;

    template <size_t Bits> static Pin pin(cxxrtl::value<Bits> &port) {
        return {port.data, sizeof port.data, Bits};
    }
    template <size_t Bits> static Pin pin(cxxrtl::wire<Bits> &port) { return pin(port.curr); }

#ifdef WAVES
    cxxrtl::vcd_writer vcd;
    std::FILE *file = nullptr;
    uint64_t samples = 0, samples_wanted = 0;

    void half_cycle(bool level) {
        top.p_aclk.set(level);
        top.step();
        if (!file || samples == samples_wanted) return;
        top.step(); // so that logic after a register shows the new state
        vcd.sample(5 * samples++);
        std::fwrite(vcd.buffer.data(), 1, vcd.buffer.size(), file);
        vcd.buffer.clear();
    }
#endif
};
