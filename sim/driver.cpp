// Runs jobs through the engine's CXXRTL model. Standard input brings, for each job, a Request, its
// activation beats and its weight words; standard output takes the cycles and the sums.
// Usage: driver [TRACE.vcd CYCLES]

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <type_traits>
#include <vector>

#include "engine.h"
#ifdef WAVES
#include <cxxrtl/cxxrtl_vcd.h>
#endif

namespace {

struct Request {
    uint64_t job, activation_beats, weight_words, sum_beats;
    uint64_t latency, period_cycles, period_words; // the memory
    uint64_t cycle_limit;
};

[[noreturn]] void fail(const char *why) {
    std::fprintf(stderr, "error: %s\n", why);
    std::exit(1);
}

void receive(void *into, size_t bytes) {
    if (std::fread(into, 1, bytes, stdin) != bytes) fail("the input ended inside a job");
}

// CXXRTL has two types of output port.
template <size_t Bits> const cxxrtl::value<Bits> &now(const cxxrtl::value<Bits> &port) {
    return port;
}
template <size_t Bits> const cxxrtl::value<Bits> &now(const cxxrtl::wire<Bits> &port) {
    return port.curr;
}

class Bench {
  public:
    Bench() {
        top.p_rst.set(true);
        settle();
        clock();
        top.p_rst.set(false);
        top.p_m__axis__sums__tready.set(true);
    }

    void run(const Request &request) {
        auto &beat = top.p_s__axis__activations__tdata;
        auto &word = top.p_s__axis__weights__tdata;
        constexpr size_t beat_bytes = std::remove_reference_t<decltype(beat)>::bits / 8;
        constexpr size_t word_bytes = std::remove_reference_t<decltype(word)>::bits / 8;
        constexpr size_t sum_bytes = decltype(top.p_m__axis__sums__tdata)::bits / 8;

        std::vector<uint8_t> activations(request.activation_beats * beat_bytes);
        std::vector<uint8_t> sums(request.sum_beats * sum_bytes);
        receive(activations.data(), activations.size());
        receive(word.data, word_bytes);
        top.p_s__axis__job__tdata.set(request.job);

        uint64_t cycle = 0, beats = 0, words = 0, results = 0;
        for (; results < request.sum_beats; cycle++) {
            if (cycle > request.cycle_limit) fail("the engine hangs");
            const bool beat_valid = beats < request.activation_beats;
            const bool word_valid = words < request.weight_words && cycle > request.latency &&
                                    (cycle - request.latency) * request.period_words >=
                                        (words + 1) * request.period_cycles;
            if (beat_valid) std::memcpy(beat.data, &activations[beats * beat_bytes], beat_bytes);
            top.p_s__axis__job__tvalid.set(cycle == 0);
            top.p_s__axis__activations__tvalid.set(beat_valid);
            top.p_s__axis__weights__tvalid.set(word_valid);
            settle();

            if (cycle == 0 && !now(top.p_s__axis__job__tready))
                fail("the engine is not ready for a job");
            if (now(top.p_refused)) fail("the engine refused the job");
            if (now(top.p_m__axis__sums__tvalid)) {
                std::memcpy(&sums[results * sum_bytes], now(top.p_m__axis__sums__tdata).data,
                            sum_bytes);
                if (bool(now(top.p_m__axis__sums__tlast)) != (++results == request.sum_beats))
                    fail("TLAST is not on the last sum alone");
            }
            beats += beat_valid && now(top.p_s__axis__activations__tready);
            const bool word_taken = word_valid && now(top.p_s__axis__weights__tready);
            clock();
            if (word_taken && ++words < request.weight_words) receive(word.data, word_bytes);
        }
        if (words != request.weight_words || beats != request.activation_beats)
            fail("the engine ended a job before its input");
        const uint64_t counts[] = {cycle, words};
        std::fwrite(counts, sizeof counts, 1, stdout);
        std::fwrite(sums.data(), 1, sums.size(), stdout);
        std::fflush(stdout);
    }

#ifdef WAVES
    void trace(const char *path, uint64_t cycles) {
        if (!(trace_file = std::fopen(path, "wb"))) fail("cannot open the trace");
        samples_wanted = 2 * cycles;
        cxxrtl::debug_items items;
        top.debug_info(&items, nullptr, "piq_engine ");
        vcd.timescale(1, "ns");
        // A name with a dollar is a temporary.
        vcd.add(items, [](const std::string &name, const cxxrtl::debug_item &item) {
            return item.type != cxxrtl::debug_item::MEMORY && name.find('$') == name.npos;
        });
    }

    ~Bench() {
        if (trace_file && (std::ferror(trace_file) || std::fclose(trace_file)))
            fail("cannot write the trace; the disk may be full");
    }
#endif

  private:
    cxxrtl_design::p_piq__engine top;

#ifdef WAVES
    cxxrtl::vcd_writer vcd;
    std::FILE *trace_file = nullptr;
    uint64_t samples = 0, samples_wanted = 0;

    void settle() { half_cycle(false); }
    void clock() { half_cycle(true); }

    void half_cycle(bool level) {
        top.p_clk.set(level);
        top.step();
        if (samples == samples_wanted) return;
        top.step(); // so that logic after a register shows the new state
        vcd.sample(5 * samples++);
        std::fwrite(vcd.buffer.data(), 1, vcd.buffer.size(), trace_file);
        vcd.buffer.clear();
    }
#else
    // One evaluation a cycle: it gives the outputs before the edge, and the state after it.
    void settle() {
        top.prev_p_clk.set(false);
        top.p_clk.set(true);
        if (!top.eval()) fail("the model has a combinational loop");
    }

    void clock() { top.commit(); }
#endif
};

} // namespace

int main([[maybe_unused]] int argc, [[maybe_unused]] char **argv) {
    std::setvbuf(stdin, nullptr, _IOFBF, 1 << 16);
    const auto bench = std::make_unique<Bench>();
#ifdef WAVES
    if (argc == 3) bench->trace(argv[1], std::strtoull(argv[2], nullptr, 10));
#endif
    for (Request request; std::fread(&request, sizeof request, 1, stdin) == 1;) bench->run(request);
}
