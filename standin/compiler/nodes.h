// What a superkernel does, and what must come before what.
#pragma once

#include "flags.h"
#include "layout.h"

struct Node {
    // Func, Notify, Wait or Reset.
    TaskType type = TaskType::Func;
    uint32_t id = NO_NODE;
    const Kernel *kernel = nullptr;
    uint64_t *flag = nullptr;
    // Whether it is in the Cube and in the Vector queue.
    bool runs_on[2] = {};
    // Positions of earlier nodes.
    std::vector<size_t> needs;
};

// In an order in which they could run. Those with an id come first, and it is their position.
std::vector<Node> find_nodes(const Graph &graph, const Group &group, const Flags &flags);

// How many Cube or Vector cores a kernel runs on when it is launched alone.
uint32_t cores_of(const Kernel &kernel, int side);
