#include "args.h"

#include <algorithm>
#include <cstring>

namespace {

constexpr int QUEUE_COPIES = 4;
constexpr uint32_t CAPACITY_PER_NODE = 6;
constexpr size_t COUNTER_BYTES = 64;

// CANN's CacheopInfoBasic, which the tensors follow.
struct ShapesHeader {
    uint32_t task_type;
    uint32_t blocks;
    // Of strings. They are zero while the profiler is not loaded.
    uint64_t ids[4];
    uint32_t flag;
    uint32_t tensor_count;
};
static_assert(sizeof(ShapesHeader) == 48);
constexpr size_t TENSOR_BYTES = 44;
constexpr size_t MOST_TENSORS = 800;

template <typename T>
void append(Bytes &bytes, const T &value) {
    bytes.resize(bytes.size() + sizeof value);
    std::memcpy(bytes.data() + bytes.size() - sizeof value, &value, sizeof value);
}

uint32_t size_of(const Bytes &bytes) { return static_cast<uint32_t>(bytes.size()); }

SmallTask shrink(const QueueTask &task) {
    SmallTask small{};
    small.node = task.node;
    small.type = task.type;
    small.kernel_type = task.kernel_type;
    small.blocks = task.blocks;
    small.entry_count = task.entry_count;
    small.args = task.args;
    std::copy_n(task.entries, 4, small.entries);
    small.debug_options = task.debug_options;
    return small;
}

Bytes write_queue(const Queue &queue, uint32_t node_count, Damage damage) {
    const auto count = static_cast<uint32_t>(queue.size());
    Bytes bytes;
    append(bytes, count);
    append(bytes, std::max(count, CAPACITY_PER_NODE * node_count));
    for (const QueueTask &task : queue) {
        if (damage == Damage::SmallTasks) {
            append(bytes, shrink(task));
        } else {
            append(bytes, task);
        }
    }
    return bytes;
}

DfxEntry dfx_of(const Node &node) {
    DfxEntry dfx{};
    if (!node.kernel) return dfx;
    dfx.binary = node.kernel->binary;
    dfx.function = node.kernel->function;
    dfx.blocks = node.kernel->blocks;
    for (int side : {CUBE, VECTOR}) dfx.cores[side] = cores_of(*node.kernel, side);
    return dfx;
}

}  // namespace

Bytes write_args(const Superkernel &superkernel, uint32_t core_slots, Damage damage) {
    const std::vector<Node> &nodes = superkernel.nodes;
    const auto has_id = [](const Node &node) { return node.id != NO_NODE; };
    Header header{};
    header.node_count = static_cast<uint32_t>(std::count_if(nodes.begin(), nodes.end(), has_id));
    header.identity = superkernel.identity;

    Bytes args(sizeof header);
    for (int side : {CUBE, VECTOR}) {
        const Bytes queue = write_queue(superkernel.queues[side], header.node_count, damage);
        header.queue_size[side] = size_of(queue);
        header.queue_offset[side] = size_of(args);
        for (int copy = 0; copy < QUEUE_COPIES; ++copy) {
            args.insert(args.end(), queue.begin(), queue.end());
        }
    }
    args.resize((args.size() + COUNTER_BYTES - 1) / COUNTER_BYTES * COUNTER_BYTES);
    header.counter_offset = size_of(args);
    args.resize(args.size() + core_slots * COUNTER_BYTES);
    header.dfx_offset = size_of(args);
    for (uint32_t id = 0; id < header.node_count; ++id) append(args, dfx_of(nodes[id]));
    header.config_offset = size_of(args);
    append(args, superkernel.config);
    header.total_size = args.size();

    if (damage == Damage::TotalSize) header.total_size += 64;
    if (damage == Damage::DfxOffset) header.dfx_offset += 8;
    // Far enough that a reader who follows it crashes.
    if (damage == Damage::QueueOutside) header.queue_offset[VECTOR] = 0xFFFFFFF8;
    std::memcpy(args.data(), &header, sizeof header);
    if (damage == Damage::TooShort) return Bytes(args.begin(), args.begin() + sizeof header - 8);
    return args;
}

Bytes merge_shapes(const Superkernel &superkernel) {
    Bytes blob(sizeof(ShapesHeader));
    for (const Node &node : superkernel.nodes) {
        if (!node.kernel || node.kernel->shapes.size() < sizeof(ShapesHeader)) continue;
        const Bytes &shapes = node.kernel->shapes;
        blob.insert(blob.end(), shapes.begin() + sizeof(ShapesHeader), shapes.end());
    }
    const size_t tensors = (blob.size() - sizeof(ShapesHeader)) / TENSOR_BYTES;
    const std::string &layout = superkernel.entry.layout;
    uint32_t ratio = 0;
    if (layout == "mix11") ratio = 1;
    if (layout == "mix12") ratio = 2;

    ShapesHeader header{};
    header.task_type = layout == "aiv" ? 5 : 4;
    header.blocks = ratio << 16 | superkernel.entry.blocks;
    header.tensor_count = static_cast<uint32_t>(std::min(tensors, MOST_TENSORS));
    blob.resize(sizeof header + header.tensor_count * TENSOR_BYTES);
    std::memcpy(blob.data(), &header, sizeof header);
    return blob;
}
