// Words of device memory that take the place of events at the edges of superkernels.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "groups.h"

struct Flags {
    // The flag of each event that crosses an edge, and of each guest, as a position in an array.
    std::unordered_map<void *, size_t> of_event;
    // By the guest's first task: its flag for arriving, followed by that for being released.
    std::unordered_map<size_t, size_t> of_guest;
    // Events that are recorded and awaited in one superkernel, and need no flag.
    std::unordered_set<void *> inner;
    size_t count = 0;
    // Where the array is, once it has been allocated.
    uint64_t *words = nullptr;

    uint64_t *crossing(void *event) const {
        const auto found = of_event.find(event);
        return found == of_event.end() ? nullptr : words + found->second;
    }
    uint64_t *arrived(const Guest &guest) const { return words + of_guest.at(guest.tasks.front()); }
    uint64_t *released(const Guest &guest) const { return arrived(guest) + 1; }
};

// Refuses a graph that records an event twice, since one flag could not tell the two apart.
Flags plan_flags(const Graph &graph, const std::vector<Group> &groups);
