// The accelerator as Verilator compiles it. PINS lists its ports.
#pragma once

#include "Vpiq_accelerator.h"
#include "pins.h"

class Model {
  public:
    Pins pins() {
#define PIN(name, mangled, bits) {#name, Pin{&top.name, sizeof top.name, bits}},
        return {PINS};
    }

    void settle() { half_cycle(0); }
    void clock() { half_cycle(1); }

  private:
    VerilatedContext context;
    Vpiq_accelerator top{single_threaded(context)};

    static VerilatedContext *single_threaded(VerilatedContext &context) {
        context.threads(1);
        return &context;
    }

    void half_cycle(uint8_t level) {
        top.aclk = level;
        top.eval();
    }
};
