#include "groups.h"

#include <algorithm>

#include "markers.h"

namespace {

// Whether each task may be fused. A graph with no named scope is fused throughout.
std::vector<bool> find_fusible(const Graph &graph) {
    const bool has_names = std::any_of(graph.begin(), graph.end(), [](const Task &task) {
        return task.role == Role::ScopeBegin && task.scope != UNFUSED_SCOPE;
    });
    std::vector<bool> fusible;
    int open_named = 0;
    int open_unfused = 0;
    for (const Task &task : graph) {
        int &open = task.scope == UNFUSED_SCOPE ? open_unfused : open_named;
        if (task.role == Role::ScopeBegin) ++open;
        if (task.role == Role::ScopeEnd) --open;
        const bool wanted = open_unfused == 0 && (open_named > 0 || !has_names);
        fusible.push_back(wanted && (task.role == Role::Kernel || task.is_event()));
    }
    return fusible;
}

// The marker that opened a scope just before this task on its stream, or else the task.
size_t host_of(const Graph &graph, size_t first) {
    for (size_t seq = first; seq-- > 0 && graph[seq].stream == graph[first].stream;) {
        if (graph[seq].role == Role::ScopeBegin) return seq;
        if (graph[seq].role != Role::Placeholder) break;
    }
    return first;
}

// False if a guest has too few tasks for its signals.
bool find_guests(const Graph &graph, Group &group) {
    for (size_t seq = group.begin; seq < group.end; ++seq) {
        const size_t stream = graph[seq].stream;
        if (stream != graph[group.host].stream) group.guests[stream].tasks.push_back(seq);
    }
    for (auto &[stream, guest] : group.guests) {
        guest.announces = !graph[guest.tasks.front()].first_of_stream;
        guest.awaits = !graph[guest.tasks.back()].last_of_stream;
        const size_t needed = (guest.announces ? 1 : 0) + (guest.awaits ? 2 : 0);
        if (guest.tasks.size() < needed) return false;
    }
    return true;
}

void add_groups(const Graph &graph, size_t begin, size_t end, std::vector<Group> &groups) {
    const auto is_kernel = [](const Task &task) { return task.role == Role::Kernel; };
    if (std::none_of(graph.data() + begin, graph.data() + end, is_kernel)) return;
    Group group{begin, end, host_of(graph, begin), {}};
    if (find_guests(graph, group)) {
        groups.push_back(std::move(group));
        return;
    }
    // Pieces of one stream each have no guests.
    for (size_t seq = begin + 1; seq <= end; ++seq) {
        if (seq < end && graph[seq].stream == graph[begin].stream) continue;
        add_groups(graph, begin, seq, groups);
        begin = seq;
    }
}

}  // namespace

std::vector<Group> find_groups(const Graph &graph) {
    const std::vector<bool> fusible = find_fusible(graph);
    std::vector<Group> groups;
    size_t begin = 0;
    for (size_t seq = 0; seq <= graph.size(); ++seq) {
        if (seq < graph.size() && fusible[seq]) continue;
        add_groups(graph, begin, seq, groups);
        begin = seq + 1;
    }
    return groups;
}
