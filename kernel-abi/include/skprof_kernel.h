// The device side of skprof: logs one record from inside a superkernel.
//
// On a slot that the host has set up as a ring (SKPROF_BUFFER=ring) it overwrites the oldest
// entry. On any other slot it follows the stock protocol, so one kernel serves every mode. It
// never waits and needs no barrier: the host checks each entry. Only one core may write a slot.
//
// In an Ascend C kernel:
//
//     #define SKPROF_GM __gm__
//     #define SKPROF_FN __aicore__ inline
//     #include "skprof_kernel.h"
//     ...
//     // The entry's own parameter, skDevArgs, is not the address of the args.
//     auto *args = (__gm__ const uint8_t *)get_para_base();
//     skprof::record(skprof::load_config(args), core_id, node_id, block, blocks, start, end);
#ifndef SKPROF_KERNEL_H
#define SKPROF_KERNEL_H

#include <stdint.h>

// The address-space qualifier of device memory.
#ifndef SKPROF_GM
#define SKPROF_GM
#endif
// The qualifiers of a device function.
#ifndef SKPROF_FN
#define SKPROF_FN inline
#endif
// Access to a slot, by address. Define both to go through something else, such as a cache model.
#ifndef SKPROF_LOAD
#define SKPROF_LOAD(type, address) (*reinterpret_cast<SKPROF_GM const type *>(address))
#define SKPROF_STORE(type, address, value) (*reinterpret_cast<SKPROF_GM type *>(address) = (value))
#endif

namespace skprof {

// The node id of the record that spans the whole superkernel. Write it last.
constexpr uint32_t kWholeSuperkernel = 0xFFFFFFFFu;

// The layout of CANN's SkEventConfig, which skprof_register_superkernel fills in.
struct Config {
    uint64_t buffer;
    uint64_t model;
    uint32_t sk_id;
    uint8_t enabled;
    uint32_t slot_bytes;
};
static_assert(sizeof(Config) == 32, "Config must match SkEventConfig");

// Reads the config out of a superkernel's device args.
SKPROF_FN Config load_config(SKPROF_GM const uint8_t *args) {
    const uint32_t offset = *reinterpret_cast<SKPROF_GM const uint32_t *>(args + 24);
    SKPROF_GM const Config *config = reinterpret_cast<SKPROF_GM const Config *>(args + offset);
    return Config{config->buffer, config->model, config->sk_id, config->enabled, config->slot_bytes};
}

namespace detail {

constexpr uint32_t kRingMagic = 0x31524B53u;    // "SKR1"
constexpr uint32_t kRingCapable = 0x44484B53u;  // "SKHD"

SKPROF_FN uint64_t mix(uint64_t state, uint64_t word) {
    const uint64_t product = (state ^ word) * 0x9E3779B97F4A7C15ull;
    return product ^ (product >> 32);
}

SKPROF_FN void write_ring(const Config &config, uint64_t slot, uint32_t node_id, uint64_t blocks,
                          uint64_t start, uint64_t end) {
    const uint32_t head = SKPROF_LOAD(uint32_t, slot + 8);
    uint32_t position = SKPROF_LOAD(uint32_t, slot + 16);
    if (position >= (config.slot_bytes - 128) / 32) position = 0;

    const uint64_t ids = (config.model & 0xFFFF) | (uint64_t(config.sk_id & 0xFFFF) << 16) |
                         (uint64_t(node_id) << 32);
    const uint64_t seed = (uint64_t(head) << 32) | (1u << 16) | blocks;
    const uint64_t check = mix(mix(mix(mix(0, seed), ids), start), end);
    const uint64_t entry = slot + 64 + uint64_t(position) * 32;
    SKPROF_STORE(uint64_t, entry, ids);
    SKPROF_STORE(uint64_t, entry + 8, start);
    SKPROF_STORE(uint64_t, entry + 16, end);
    SKPROF_STORE(uint64_t, entry + 24, (check & ~0xFFFFull) | blocks);
    SKPROF_STORE(uint32_t, slot + 8, head + 1);
    SKPROF_STORE(uint32_t, slot + 12, ~(head + 1));
    SKPROF_STORE(uint32_t, slot + 16, position + 1);
}

SKPROF_FN void write_stock(const Config &config, uint64_t slot, uint32_t node_id, uint64_t blocks,
                           uint64_t start, uint64_t end) {
    uint32_t offset = SKPROF_LOAD(uint32_t, slot);
    if (offset == 0) offset = 8;
    // A full slot must see no store at all: the host relies on that when it empties one.
    if (uint64_t(offset) + 40 > config.slot_bytes || offset % 8 != 0) return;
    const uint64_t record = slot + offset;
    SKPROF_STORE(uint64_t, record, config.model);
    SKPROF_STORE(uint64_t, record + 8, config.sk_id | (uint64_t(node_id) << 32));
    SKPROF_STORE(uint64_t, record + 16, blocks);
    SKPROF_STORE(uint64_t, record + 24, start);
    SKPROF_STORE(uint64_t, record + 32, end);
    if (offset == 8) SKPROF_STORE(uint32_t, slot + 4, kRingCapable);
    SKPROF_STORE(uint32_t, slot, offset + 40);
}

}  // namespace detail

// Logs that this core ran block `block` of `blocks` of a node from tick `start` to tick `end`.
// `core_id` is the physical core id, which selects the slot.
SKPROF_FN void record(const Config &config, uint32_t core_id, uint32_t node_id, uint8_t block,
                      uint8_t blocks, uint64_t start, uint64_t end) {
    if (!config.enabled) return;
    const uint64_t slot = config.buffer + uint64_t(core_id & 0xFF) * config.slot_bytes;
    const uint64_t packed = block | (uint64_t(blocks) << 8);
    if (SKPROF_LOAD(uint32_t, slot + 4) == detail::kRingMagic) {
        detail::write_ring(config, slot, node_id, packed, start, end);
    } else {
        detail::write_stock(config, slot, node_id, packed, start, end);
    }
}

}  // namespace skprof

#endif  // SKPROF_KERNEL_H
