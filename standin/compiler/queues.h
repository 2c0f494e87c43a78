// The lists of tasks that the Cube and the Vector cores run.
#pragma once

#include <array>

#include "nodes.h"

// How the entry kernel is launched.
struct Entry {
    // aic, aiv, mix11 or mix12.
    std::string layout;
    uint32_t blocks = 0;
};

using Queue = std::vector<QueueTask>;
using Queues = std::array<Queue, 2>;

// The kinds of SYNC task, for the Cube and the Vector queue.
constexpr uint64_t BARRIER[2] = {1, 2};
constexpr uint64_t SIGNAL[2] = {3, 4};
constexpr uint64_t AWAIT_SIGNAL[2] = {6, 5};

Entry choose_entry(const std::vector<Node> &nodes);
Queues build_queues(const std::vector<Node> &nodes, const Entry &entry);

// Moves the steps of each SYNC into the kernels on either side of it.
void start_early(Queues &queues);
