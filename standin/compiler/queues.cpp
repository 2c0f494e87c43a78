#include "queues.h"

#include <algorithm>

namespace {

constexpr uint64_t FLUSH_CACHE_AFTER = 0x20;
// In units of 2 KiB.
constexpr uint64_t PREFETCHED_CODE[2] = {16, 8};

uint64_t address_of(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }

QueueTask sync_task(uint32_t node, uint64_t kind) {
    QueueTask task{};
    task.node = node;
    task.type = TaskType::Sync;
    task.kernel_type = 0xFF;
    task.args = kind;
    return task;
}

QueueTask event_task(const Node &node) {
    QueueTask task{};
    task.node = node.id;
    task.type = node.type;
    task.entries[0] = node.type == TaskType::Reset ? 0 : 1;
    task.extra = node.type == TaskType::Wait ? EQUAL : 0;
    task.args = address_of(node.flag);
    return task;
}

QueueTask kernel_task(const Node &node, int side, const Entry &entry) {
    const Kernel &kernel = *node.kernel;
    const bool doubled =
        side == VECTOR && kernel.type == STANDIN_MIX_1_1 && entry.layout == "mix12";
    QueueTask task{};
    task.node = node.id;
    task.type = TaskType::Func;
    task.kernel_type = kernel.type;
    task.blocks = static_cast<uint8_t>(cores_of(kernel, side) * (doubled ? 2 : 1));
    task.entry_count = 4;
    for (int copy = 0; copy < 4; ++copy) task.entries[copy] = kernel.code + 0x100 * copy;
    task.debug_options = FLUSH_CACHE_AFTER;
    task.args = address_of(kernel.args);
    task.args_size = static_cast<uint32_t>(kernel.args_size);
    return task;
}

QueueTask preload_of(QueueTask task, int side) {
    task.type = TaskType::Preload;
    task.debug_options = 0;
    task.extra = task.args;
    task.args = PREFETCHED_CODE[side];
    return task;
}

// What must follow one half of a node for the sake of the nodes that need it.
struct Aftermath {
    bool barrier = false;
    bool signal = false;
    // The signals that this side has sent once it has sent this one.
    size_t signals_sent = 0;
};

std::vector<std::array<Aftermath, 2>> plan_aftermath(const std::vector<Node> &nodes) {
    std::vector<std::array<Aftermath, 2>> after(nodes.size());
    for (int side : {CUBE, VECTOR}) {
        for (const Node &node : nodes) {
            for (size_t needed : node.needs) {
                if (!nodes[needed].runs_on[side]) continue;
                after[needed][side].barrier = true;
                if (node.runs_on[1 - side]) after[needed][side].signal = true;
            }
        }
        size_t sent = 0;
        for (auto &halves : after) {
            if (halves[side].signal) halves[side].signals_sent = ++sent;
        }
    }
    return after;
}

}  // namespace

Entry choose_entry(const std::vector<Node> &nodes) {
    uint32_t cubes = 0;
    uint32_t vectors = 0;
    bool has_1_2 = false;
    for (const Node &node : nodes) {
        if (!node.kernel) continue;
        cubes = std::max(cubes, cores_of(*node.kernel, CUBE));
        vectors = std::max(vectors, cores_of(*node.kernel, VECTOR));
        if (node.kernel->type == STANDIN_MIX_1_2) has_1_2 = true;
    }
    if (vectors == 0) return {"aic", cubes};
    if (cubes == 0) return {"aiv", vectors};
    if (vectors <= cubes && !has_1_2) return {"mix11", cubes};
    return {"mix12", std::max(cubes, (vectors + 1) / 2)};
}

Queues build_queues(const std::vector<Node> &nodes, const Entry &entry) {
    const auto after = plan_aftermath(nodes);
    Queues queues;
    for (int side : {CUBE, VECTOR}) {
        Queue &queue = queues[side];
        size_t signals_awaited = 0;
        // Just behind the previous node, ahead of its SYNCs.
        size_t behind_previous = 0;
        for (size_t position = 0; position < nodes.size(); ++position) {
            const Node &node = nodes[position];
            if (!node.runs_on[side]) continue;
            const QueueTask task = node.kernel ? kernel_task(node, side, entry) : event_task(node);
            if (node.kernel) {
                // Code is fetched while the cores synchronise, unless the other side runs first.
                const bool follows = position > 0 && nodes[position - 1].runs_on[side];
                const auto place = follows ? queue.begin() + behind_previous : queue.end();
                queue.insert(place, preload_of(task, side));
            }
            // Waits pair with signals by their order, so earlier signals are consumed too.
            for (size_t needed : node.needs) {
                for (; signals_awaited < after[needed][1 - side].signals_sent; ++signals_awaited) {
                    queue.push_back(sync_task(node.id, AWAIT_SIGNAL[side]));
                }
            }
            queue.push_back(task);
            behind_previous = queue.size();
            if (after[position][side].barrier) queue.push_back(sync_task(node.id, BARRIER[side]));
            if (after[position][side].signal) queue.push_back(sync_task(node.id, SIGNAL[side]));
        }
    }
    return queues;
}
