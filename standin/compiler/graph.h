// A model's tasks, as they were before any was rewritten.
#pragma once

#include <string>

#include "acl.h"

enum class Role { Kernel, Unfusible, ScopeBegin, ScopeEnd, Placeholder, Record, Wait, Reset };

struct Kernel {
    void *function = nullptr;
    void *binary = nullptr;
    uint64_t code = 0;
    uint8_t type = STANDIN_UNFUSIBLE;
    uint32_t blocks = 0;
    void *args = nullptr;
    size_t args_size = 0;
    Bytes shapes;
};

struct Task {
    void *handle = nullptr;
    // Its stream's position in the model.
    size_t stream = 0;
    bool first_of_stream = false;
    bool last_of_stream = false;
    Role role = Role::Unfusible;
    Kernel kernel;
    std::string scope;
    void *event = nullptr;

    bool is_marker() const {
        return role == Role::ScopeBegin || role == Role::ScopeEnd || role == Role::Placeholder;
    }
    bool is_event() const { return event != nullptr; }
};

// By sequence id, which is an order in which they could all run.
using Graph = std::vector<Task>;

Graph read_graph(void *model);
