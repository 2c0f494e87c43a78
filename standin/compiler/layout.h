// CANN 9.1.0's structures in a superkernel's args.
//
// | Header | Cube queue x 4 | Vector queue x 4 | padding | counters | DfxEntry ... | EventConfig |
#pragma once

#include <cstdint>

struct Header {
    uint32_t queue_size[2];
    uint32_t queue_offset[2];
    uint32_t counter_offset;
    uint32_t dfx_offset;
    uint32_t config_offset;
    uint32_t node_count;
    uint64_t identity;
    uint64_t total_size;
};
static_assert(sizeof(Header) == 48);

enum class TaskType : uint8_t { Func, Sync, Preload, Notify, Wait, Reset };

struct QueueTask {
    uint32_t node;
    TaskType type;
    uint8_t kernel_type;
    uint8_t blocks;
    uint8_t entry_count;
    uint64_t entries[4];
    uint64_t debug_options;
    uint64_t extra;
    uint64_t args;
    uint32_t args_size;
    uint32_t padding;
};
static_assert(sizeof(QueueTask) == 72);

// The task of the 9.1.0 betas.
struct SmallTask {
    uint32_t node;
    TaskType type;
    uint8_t kernel_type;
    uint8_t blocks;
    uint8_t entry_count;
    uint64_t args;
    uint64_t entries[4];
    uint64_t debug_options;
    uint64_t padding;
};
static_assert(sizeof(SmallTask) == 64);

struct DfxEntry {
    void *binary;
    void *function;
    uint32_t code_size[2];
    uint64_t entries[2][4];
    uint32_t blocks;
    uint32_t cores[2];
    uint32_t padding;
    uint64_t code_offsets[2][4];
};
static_assert(sizeof(DfxEntry) == 168);

struct EventConfig {
    void *buffer;
    uint64_t model_index;
    uint32_t scope_id;
    // One byte, and its padding.
    uint32_t enabled;
    uint32_t slot_bytes;
    uint32_t padding;
};
static_assert(sizeof(EventConfig) == 32);

// Positions in the pairs above.
constexpr int CUBE = 0;
constexpr int VECTOR = 1;

// The node of a task that was appended to release or rearm another stream.
constexpr uint32_t NO_NODE = 0xFFFFFFFF;
// How a wait compares its flag.
constexpr uint32_t EQUAL = 1;
