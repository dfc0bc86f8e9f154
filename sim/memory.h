// A memory behind AXI4 ports: a fixed latency, a fixed rate, and any number of bursts in flight.
// In each cycle a port is driven, the design settles, and the port is sampled.
#pragma once

#include <algorithm>
#include <deque>

#include "pins.h"

struct Region {
    uint64_t address = 0;
    uint8_t *data = nullptr;
    uint64_t bytes = 0;

    uint8_t *at(uint64_t place, uint64_t size) const {
        const uint64_t offset = place - address;
        return offset < bytes && size <= bytes - offset ? data + offset : nullptr;
    }
};

struct Timing {
    uint64_t latency, period_cycles, period_beats;
};

constexpr uint32_t OKAY = 0, DECODE_ERROR = 3;

struct Burst {
    uint64_t address, beats, asked;
};

// An address channel, which is always ready and checks each burst against the rules of AXI.
class Addresses {
  public:
    std::deque<Burst> bursts;

    Addresses(const Pins &pins, const std::string &prefix, size_t beat_bytes, std::string &fault)
        : valid(pins.at(prefix + "valid")), address(pins.at(prefix + "addr")),
          length(pins.at(prefix + "len")), size(pins.at(prefix + "size")),
          kind(pins.at(prefix + "burst")), beat_bytes(beat_bytes), fault(fault) {
        pins.at(prefix + "ready").set(1);
    }

    void sample(uint64_t cycle) {
        if (!valid.get()) return;
        const Burst burst{address.get(), length.get() + 1, cycle};
        if (kind.get() != 1 || 1u << size.get() != beat_bytes || burst.address % beat_bytes)
            fault = "a burst is not of whole, aligned, incrementing beats";
        if (burst.address % 4096 + burst.beats * beat_bytes > 4096) fault = "a burst crosses 4 KiB";
        bursts.push_back(burst);
    }

  private:
    Pin valid, address, length, size, kind;
    size_t beat_bytes;
    std::string &fault;
};

class ReadPort {
  public:
    ReadPort(const Pins &pins, const std::string &prefix, const Region &region, Timing timing,
             std::string &fault)
        : data(pins.at(prefix + "rdata")), response(pins.at(prefix + "rresp")),
          last(pins.at(prefix + "rlast")), valid(pins.at(prefix + "rvalid")),
          ready(pins.at(prefix + "rready")), asked(pins, prefix + "ar", data.bits / 8, fault),
          region(region), timing(timing) {}

    void drive(uint64_t cycle) {
        offering = false;
        if (!asked.bursts.empty()) {
            const Burst &burst = asked.bursts.front();
            const uint64_t earliest = (burst.asked + timing.latency - 1) * timing.period_beats;
            due = std::max(sent, earliest) + timing.period_cycles;
            offering = due <= cycle * timing.period_beats;
            if (offering) {
                const uint8_t *source = region.at(burst.address, data.bits / 8);
                if (source) std::memcpy(data.data, source, data.bits / 8);
                response.set(source ? OKAY : DECODE_ERROR);
                last.set(burst.beats == 1);
            }
        }
        valid.set(offering);
    }

    bool sample(uint64_t cycle) {
        asked.sample(cycle);
        if (!offering || !ready.get()) return false;
        sent = due;
        Burst &burst = asked.bursts.front();
        burst.address += data.bits / 8;
        if (!--burst.beats) asked.bursts.pop_front();
        return true;
    }

  private:
    Pin data, response, last, valid, ready;
    Addresses asked;
    const Region &region;
    Timing timing;
    uint64_t sent = 0, due = 0; // in cycles times `period_beats`
    bool offering = false;
};

// Takes a beat a cycle, and answers `latency` cycles after a burst's last.
class WritePort {
  public:
    WritePort(const Pins &pins, const std::string &prefix, const Region &region, uint64_t latency,
              std::string &fault)
        : data(pins.at(prefix + "wdata")), last(pins.at(prefix + "wlast")),
          valid(pins.at(prefix + "wvalid")), ready(pins.at(prefix + "wready")),
          response(pins.at(prefix + "bresp")), answering(pins.at(prefix + "bvalid")),
          heard(pins.at(prefix + "bready")), asked(pins, prefix + "aw", data.bits / 8, fault),
          region(region), latency(latency), fault(fault) {}

    void drive(uint64_t cycle) {
        const bool due = !answers.empty() && answers.front().cycle <= cycle;
        answering.set(due);
        if (due) response.set(answers.front().response);
        ready.set(!asked.bursts.empty());
    }

    bool sample(uint64_t cycle) {
        const bool taking = valid.get() && ready.get();
        asked.sample(cycle);
        if (answering.get() && heard.get()) answers.pop_front();
        if (!taking) return false;
        Burst &burst = asked.bursts.front();
        if (uint8_t *place = region.at(burst.address, data.bits / 8))
            std::memcpy(place, data.data, data.bits / 8);
        else outcome = DECODE_ERROR;
        burst.address += data.bits / 8;
        if (bool(last.get()) != !--burst.beats) fault = "WLAST is not on a burst's last beat alone";
        if (!burst.beats) {
            answers.push_back({cycle + latency, outcome});
            outcome = OKAY;
            asked.bursts.pop_front();
        }
        return true;
    }

  private:
    struct Answer {
        uint64_t cycle;
        uint32_t response;
    };

    Pin data, last, valid, ready, response, answering, heard;
    Addresses asked;
    const Region &region;
    uint64_t latency;
    std::string &fault;
    std::deque<Answer> answers;
    uint32_t outcome = OKAY;
};
