// What the chip and the environment ask of the compiler. standin.h lists the variables.
#pragma once

#include <cstdint>
#include <string>

enum class Damage { None, TotalSize, DfxOffset, QueueOutside, SmallTasks, TooShort };

struct Settings {
    std::string arch;
    uint32_t core_slots = 0;
    bool early_start = false;
    bool constant_entries = false;
    bool recording_entries = false;
    // Of the stock recorder's buffer, for each core. Zero if it does not run.
    uint32_t slot_bytes = 0;
    Damage damage = Damage::None;
};

Settings read_settings();
