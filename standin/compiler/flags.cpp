#include "flags.h"

namespace {

struct Use {
    // Null if the record is not fused.
    const Group *recorded_in = nullptr;
    bool recorded = false;
    bool awaited_elsewhere = false;
    bool fused_anywhere = false;
};

}  // namespace

Flags plan_flags(const Graph &graph, const std::vector<Group> &groups) {
    Flags flags;
    std::vector<const Group *> group_of(graph.size());
    for (const Group &group : groups) {
        for (size_t seq = group.begin; seq < group.end; ++seq) group_of[seq] = &group;
        for (const auto &[stream, guest] : group.guests) {
            flags.of_guest[guest.tasks.front()] = flags.count;
            flags.count += 2;
        }
    }

    std::unordered_map<void *, Use> uses;
    for (size_t seq = 0; seq < graph.size(); ++seq) {
        const Task &task = graph[seq];
        if (!task.is_event()) continue;
        Use &use = uses[task.event];
        if (group_of[seq]) use.fused_anywhere = true;
        if (task.role == Role::Record) {
            if (use.recorded) throw Failure{UNSUPPORTED};
            use.recorded = true;
            use.recorded_in = group_of[seq];
        }
        if (task.role == Role::Wait && group_of[seq] != use.recorded_in) {
            use.awaited_elsewhere = true;
        }
    }
    for (const auto &[event, use] : uses) {
        if (use.recorded_in && !use.awaited_elsewhere) {
            flags.inner.insert(event);
        } else if (use.fused_anywhere) {
            flags.of_event[event] = flags.count++;
        }
    }
    return flags;
}
