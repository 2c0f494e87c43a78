// With early start a kernel arrives at the barrier behind it, and does the rest of the steps ahead
// of it, by itself. The SYNC tasks remain for the blocks that sit that kernel out.
#include "queues.h"

namespace {

// The Vector queue's bits are four places higher.
constexpr uint64_t ARRIVES = 0x1;
constexpr uint64_t WAITS_AT_BARRIER = 0x2;
constexpr uint64_t SIGNALS = 0x4;
constexpr uint64_t WAITS_FOR_SIGNAL = 0x8;

bool is_node(const QueueTask &task) {
    return task.type != TaskType::Sync && task.type != TaskType::Preload;
}

// The kernel that the SYNC at that position leads up to, if the next node is a kernel.
const QueueTask *next_kernel(const Queue &queue, size_t position) {
    while (position < queue.size() && !is_node(queue[position])) ++position;
    const bool found = position < queue.size() && queue[position].type == TaskType::Func;
    return found ? &queue[position] : nullptr;
}

Queue share_steps(const Queue &queue, int side, std::map<uint32_t, uint64_t> &bits_of_node) {
    Queue shared;
    const auto share = [&](QueueTask sync, uint64_t step, const QueueTask *kernel) {
        sync.extra = step << 4 * side;
        if (kernel) {
            sync.kernel_type = kernel->kernel_type;
            sync.blocks = kernel->blocks;
            bits_of_node[kernel->node] |= sync.extra;
        }
        shared.push_back(sync);
    };
    const QueueTask *previous = nullptr;
    for (size_t position = 0; position < queue.size(); ++position) {
        const QueueTask &task = queue[position];
        if (is_node(task)) previous = task.type == TaskType::Func ? &task : nullptr;
        const bool follows_kernel = task.type == TaskType::Sync && previous;
        const QueueTask *next = next_kernel(queue, position);
        if (follows_kernel && task.args == BARRIER[side]) {
            share(task, ARRIVES, previous);
            share(task, WAITS_AT_BARRIER, next);
        } else if (follows_kernel && next) {
            share(task, task.args == SIGNAL[side] ? SIGNALS : WAITS_FOR_SIGNAL, next);
        } else {
            shared.push_back(task);
        }
    }
    return shared;
}

}  // namespace

void start_early(Queues &queues) {
    std::map<uint32_t, uint64_t> bits_of_node;
    for (int side : {CUBE, VECTOR}) queues[side] = share_steps(queues[side], side, bits_of_node);
    // Both halves of a mixed kernel carry the bits of both.
    for (Queue &queue : queues) {
        for (QueueTask &task : queue) {
            if (task.type == TaskType::Func) task.extra = bits_of_node[task.node];
        }
    }
}
