// The bytes that a superkernel's task is given.
#pragma once

#include "queues.h"
#include "settings.h"

struct Superkernel {
    std::vector<Node> nodes;
    Entry entry;
    Queues queues;
    uint64_t identity = 0;
    EventConfig config{};
};

Bytes write_args(const Superkernel &superkernel, uint32_t core_slots, Damage damage);

// One shape blob with the tensors of all its kernels.
Bytes merge_shapes(const Superkernel &superkernel);
