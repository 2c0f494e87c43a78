// Which tasks become a superkernel together.
#pragma once

#include <map>

#include "graph.h"

// The tasks that a group takes from a stream other than its own.
//
// The superkernel must wait for what that stream did before them, and the stream must not go on
// until the superkernel has done them. So some of them are rewritten to signal and to wait.
struct Guest {
    std::vector<size_t> tasks;
    // The first task tells the superkernel that the stream has arrived.
    bool announces = false;
    // The last but one waits for the superkernel, and the last clears that flag.
    bool awaits = false;
};

// Tasks with consecutive sequence ids. Nothing outside both follows one of them and precedes
// another, so fusing them cannot deadlock.
struct Group {
    size_t begin = 0;
    size_t end = 0;
    // The task that becomes the superkernel.
    size_t host = 0;
    // By stream.
    std::map<size_t, Guest> guests;
};

std::vector<Group> find_groups(const Graph &graph);
