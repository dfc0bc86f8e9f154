// A port of a compiled design, whichever simulator compiled it.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <string>

struct Pin {
    void *data;
    size_t stored_bytes, bits;

    uint64_t get() const {
        switch (stored_bytes) {
        case 1: return load<uint8_t>();
        case 2: return load<uint16_t>();
        case 4: return load<uint32_t>();
        default: return load<uint64_t>();
        }
    }

    // For pins of up to 32 bits.
    void set(uint32_t value) const {
        switch (stored_bytes) {
        case 1: return store(uint8_t(value));
        case 2: return store(uint16_t(value));
        default: return store(value);
        }
    }

  private:
    template <class Word> Word load() const {
        Word word;
        std::memcpy(&word, data, sizeof word);
        return word;
    }
    template <class Word> void store(Word word) const { std::memcpy(data, &word, sizeof word); }
};

using Pins = std::map<std::string, Pin>;
