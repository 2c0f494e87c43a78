// The host side: the three calls that a graph compiler makes for each superkernel.
#pragma once

#include <skprof.h>

#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernel.h"

inline void check(int status) {
    if (status != SKPROF_OK) throw std::runtime_error(skprof_last_error());
}

struct Superkernel {
    std::string name;
    std::vector<uint8_t> shape_blob;
    std::vector<uint64_t> args;

    void launch() const { ::launch(reinterpret_cast<const uint8_t *>(args.data())); }
};

// A node's shape blob, as the runtime would lend it: a header and one BF16 input of 16 x 4096.
inline std::vector<uint32_t> node_blob() {
    std::vector<uint32_t> words(12, 0);
    words[11] = 1;
    words.insert(words.end(), {0, 2, 27, 16, 4096, 0, 0, 0, 0, 0, 0});
    return words;
}

// Device args with nothing but the header's offsets and the event config at the end.
inline std::vector<uint64_t> empty_args() {
    std::vector<uint64_t> words(32, 0);
    words[5] = words.size() * sizeof(uint64_t);
    words[3] = words[5] - sizeof(skprof::Config);
    return words;
}

inline Superkernel compile(const char *model_id, uint16_t scope_id, const char *scope_name) {
    // Failing here only means that profiling is off.
    skprof_init();

    const std::vector<uint32_t> blob = node_blob();
    const skprof_blob blobs[] = {{blob.data(), blob.size() * 4}, {blob.data(), blob.size() * 4}};
    auto kernel = [&](const char *name, uint32_t blocks, uint32_t kernel_type) {
        skprof_node node{};
        node.name = name;
        node.num_blocks = blocks;
        node.kernel_type = kernel_type;
        node.stream_id = 12;
        node.shape_blob = blobs[0].data;
        node.shape_blob_size = blobs[0].size;
        return node;
    };
    const skprof_node nodes[] = {kernel("MatMulV3", kCubeBlocks, 1), {}, kernel("Gelu", kVectorBlocks, 2)};

    Superkernel result{{}, {}, empty_args()};
    char *name = nullptr;
    check(skprof_superkernel_name(scope_id, scope_name, nodes, 3, &name));
    result.name = name;
    skprof_free(name);

    constexpr uint32_t kMixOneToTwo = 6;
    void *merged = nullptr;
    size_t size = 0;
    check(skprof_merge_shape_blobs(result.name.c_str(), kMixOneToTwo, kCubeBlocks, blobs, 2, &merged, &size));
    result.shape_blob.assign(static_cast<uint8_t *>(merged), static_cast<uint8_t *>(merged) + size);
    skprof_free(merged);

    check(skprof_register_superkernel(model_id, scope_id, result.name.c_str(), nodes, 3,
                                      result.args.data(), result.args.size() * sizeof(uint64_t)));
    return result;
}
