// The device side: what a superkernel's entry does on each core. Here the host runs it.
#pragma once

#include <skprof_kernel.h>

#include <atomic>
#include <cstdint>

constexpr uint8_t kCubeBlocks = 4;
constexpr uint8_t kVectorBlocks = 8;
constexpr uint32_t kFirstVectorCore = 25;
// A node on each core, and the superkernel around it.
constexpr int kRecordsPerLaunch = 2 * (kCubeBlocks + kVectorBlocks);

// Stands for the counter that cores read.
inline std::atomic<uint64_t> device_counter{1000000};

// A matmul on the Cube cores (node 0), a wait (node 1), and an activation on the Vector cores
// (node 2). All that the kernel knows of the profiler is in its args.
inline void launch(const uint8_t *args) {
    const uint64_t begin = device_counter.fetch_add(2000);
    const skprof::Config config = skprof::load_config(args);

    auto run = [&](uint32_t first_core, uint8_t blocks, uint32_t node, uint64_t start, uint64_t ticks) {
        for (uint8_t block = 0; block < blocks; block++) {
            const uint32_t core = first_core + block;
            skprof::record(config, core, node, block, blocks, start, start + ticks + block);
            skprof::record(config, core, skprof::kWholeSuperkernel, block, blocks, begin, begin + 1000);
        }
    };
    run(0, kCubeBlocks, 0, begin + 10, 600);
    run(kFirstVectorCore, kVectorBlocks, 2, begin + 650, 300);
}
