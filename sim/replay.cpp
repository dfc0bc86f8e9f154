// Replays what a regression drove into a design, once for each of its mutants.
// Usage: replay TRACE MUTANTS. A line of the trace has a test's number and one cycle's inputs.
// For each mutant and test in which the outputs differ, it prints both and the first such cycle.

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "observed.h"

namespace {

using Design = cxxrtl_design::p_observed;
using Inputs = decltype(Design::p_inputs);
using Outputs = cxxrtl::value<decltype(Design::p_outputs)::bits>;

// CXXRTL has two types of output port.
[[maybe_unused]] const Outputs &now(const Outputs &port) { return port; }
[[maybe_unused]] const Outputs &now(const cxxrtl::wire<Outputs::bits> &port) { return port.curr; }

std::map<int, std::vector<Inputs>> read_trace(const char *path) {
    std::map<int, std::vector<Inputs>> tests;
    std::ifstream trace(path);
    std::string bits;
    for (int test; trace >> test >> bits;) {
        Inputs &inputs = tests[test].emplace_back();
        for (size_t n = 0; n < Inputs::bits; n++)
            inputs.set_bit(n, bits.at(Inputs::bits - 1 - n) == '1');
    }
    return tests;
}

// One evaluation gives the outputs before the edge, and the state after it.
Outputs cycle(Design &design, const Inputs &inputs) {
    design.p_inputs = inputs;
    design.prev_p_clk.set(false);
    design.p_clk.set(true);
    if (!design.eval()) {
        std::fprintf(stderr, "error: the model has a combinational loop\n");
        std::exit(1);
    }
    const Outputs outputs = now(design.p_outputs);
    design.commit();
    return outputs;
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    for (const auto &[test, trace] : read_trace(argv[1])) {
        std::vector<Outputs> right;
        for (unsigned mutant = 0; mutant <= std::strtoul(argv[2], nullptr, 10); mutant++) {
            const auto design = std::make_unique<Design>();
            design->p_mutant.set(mutant);
            for (size_t n = 0; n < trace.size(); n++) {
                const Outputs outputs = cycle(*design, trace[n]);
                if (mutant == 0) {
                    right.push_back(outputs);
                } else if (outputs != right[n]) {
                    std::printf("%u %d %zu\n", mutant, test, n);
                    break;
                }
            }
        }
    }
}
