#include "nodes.h"

#include <algorithm>

namespace {

class Builder {
public:
    std::vector<Node> nodes;

    void add_task(const Task &task, const Flags &flags) {
        if (task.role == Role::Kernel) {
            Node &node = add(task.stream, TaskType::Func);
            node.kernel = &task.kernel;
            for (int side : {CUBE, VECTOR}) node.runs_on[side] = cores_of(task.kernel, side) > 0;
            return;
        }
        uint64_t *flag = flags.crossing(task.event);
        std::vector<size_t> &latest = latest_[task.stream];
        const auto record = recorded_.find(task.event);
        if (task.role == Role::Record) {
            recorded_[task.event] = latest;
            if (flag) add(task.stream, TaskType::Notify).flag = flag;
        } else if (task.role == Role::Wait && record != recorded_.end()) {
            latest.insert(latest.end(), record->second.begin(), record->second.end());
        } else if (flag) {
            const TaskType type = task.role == Role::Wait ? TaskType::Wait : TaskType::Reset;
            add(task.stream, type).flag = flag;
        }
    }

    // Adds a node after everything that its stream has done or waited for.
    Node &add(size_t stream, TaskType type) {
        Node node;
        node.type = type;
        node.needs = std::move(latest_[stream]);
        latest_[stream] = {nodes.size()};
        return nodes.emplace_back(std::move(node));
    }

private:
    // By stream: the nodes that its next one needs.
    std::map<size_t, std::vector<size_t>> latest_;
    // By event: the same, as it was at the record.
    std::unordered_map<void *, std::vector<size_t>> recorded_;
};

int first_side(const Node &node) { return node.runs_on[CUBE] ? CUBE : VECTOR; }

// A wait joins the queue of the kernel after it, and the rest that of the kernel before them.
void place_events(std::vector<Node> &nodes) {
    const auto is_kernel = [](const Node &node) { return node.kernel != nullptr; };
    int side = first_side(*std::find_if(nodes.rbegin(), nodes.rend(), is_kernel));
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
        if (node->kernel) side = first_side(*node);
        if (node->type == TaskType::Wait) node->runs_on[side] = true;
    }
    for (Node &node : nodes) {
        if (node.kernel) side = first_side(node);
        if (!node.kernel && node.type != TaskType::Wait) node.runs_on[side] = true;
    }
}

}  // namespace

uint32_t cores_of(const Kernel &kernel, int side) {
    if (side == CUBE) return kernel.type == STANDIN_VECTOR ? 0 : kernel.blocks;
    if (kernel.type == STANDIN_CUBE) return 0;
    return kernel.type == STANDIN_MIX_1_2 ? 2 * kernel.blocks : kernel.blocks;
}

std::vector<Node> find_nodes(const Graph &graph, const Group &group, const Flags &flags) {
    Builder builder;
    for (size_t seq = group.begin; seq < group.end; ++seq) {
        const auto found = group.guests.find(graph[seq].stream);
        if (found != group.guests.end()) {
            const auto &[stream, guest] = *found;
            if (guest.announces && guest.tasks.front() == seq) {
                builder.add(stream, TaskType::Wait).flag = flags.arrived(guest);
            }
        }
        builder.add_task(graph[seq], flags);
    }
    for (uint32_t id = 0; id < builder.nodes.size(); ++id) builder.nodes[id].id = id;

    for (const auto &[stream, guest] : group.guests) {
        if (guest.announces) builder.add(stream, TaskType::Reset).flag = flags.arrived(guest);
        if (guest.awaits) builder.add(stream, TaskType::Notify).flag = flags.released(guest);
    }
    place_events(builder.nodes);
    return std::move(builder.nodes);
}
