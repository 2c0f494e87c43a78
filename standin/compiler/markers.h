// Scopes are marker kernels in the graph, whose args are the scope's name.
#pragma once

#include <cstddef>

constexpr size_t SCOPE_NAME_BYTES = 256;
// Stands for a null name.
constexpr char UNFUSED_SCOPE[] = "default_sk_scope_name";

// Each is followed by the architecture.
constexpr char BEGIN_MARKER[] = "sk_scope_kernel_begin_";
constexpr char END_MARKER[] = "sk_scope_kernel_end_";
constexpr char PLACEHOLDER[] = "sk_placeholder_kernel_";
