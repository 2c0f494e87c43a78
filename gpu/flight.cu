// Replays a graph of fused kernels under the flight recorder, and makes one launch go wrong.
//
// usage: flight slow LAUNCHES    one launch, late in the run, takes as long as a whole step
//        flight spin LAUNCHES    one block of that launch spins until a snapshot has been saved
//
// It prints the superkernel and the node of the plant. gpu/run checks what was saved.
#include <skprof.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#define SKPROF_FN __device__ inline
#include <skprof_kernel.h>

constexpr int kBlocks = 108, kStages = 3, kSuperkernels = 100, kArgsWords = 16;
constexpr uint64_t kStageNs = 25000;
constexpr int kPlantedScope = 57, kPlantedStage = 1, kSpinningCore = 40;
constexpr uint32_t kMixOneToTwo = 6;

static void check(int status, const char *what) {
    if (status == 0) return;
    std::fprintf(stderr, "%s failed with %d: %s\n", what, status, skprof_last_error());
    std::exit(1);
}
#define CHECK(call) check(call, #call)

struct Plant {
    long launch;
    bool spins;
    // In host memory. The block spins while it is 0.
    volatile int *released;
};

__device__ inline uint64_t now() {
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

// Each thread block is one thread, and stands for one core. It counts its own launches.
__global__ void fused(const uint8_t *args, long *launches, Plant plant) {
    const skprof::Config config = skprof::load_config(args);
    const uint32_t core = blockIdx.x, in_half = core % 54;
    const bool is_cube = in_half < 18;
    const uint8_t blocks = is_cube ? 36 : 72;
    const uint8_t block = is_cube ? core / 54 * 18 + in_half : core / 54 * 36 + in_half - 18;
    const bool is_planted = launches[core]++ == plant.launch;

    const uint64_t begin = now();
    for (int stage = 0; stage < kStages; stage++) {
        const uint64_t start = now();
        uint64_t until = start + kStageNs;
        if (is_planted && stage == kPlantedStage) {
            if (!plant.spins) until += kSuperkernels * kStages * kStageNs;
            while (plant.spins && core == kSpinningCore && !*plant.released) {}
        }
        while (now() < until) {}
        skprof::record(config, core, stage, block, blocks, start, now());
    }
    skprof::record(config, core, skprof::kWholeSuperkernel, block, blocks, begin, now());
}

static cudaGraphExec_t build(Plant plant) {
    std::vector<uint64_t> args(kSuperkernels * kArgsWords);
    for (int scope = 0; scope < kSuperkernels; scope++) {
        uint64_t *its = &args[scope * kArgsWords];
        its[5] = kArgsWords * 8, its[3] = its[5] - sizeof(skprof::Config);
        const skprof_node nodes[kStages] = {
            {"Load", 36, kMixOneToTwo}, {"Transform", 36, kMixOneToTwo}, {"Store", 36, kMixOneToTwo}};
        const std::string name = "fused_" + std::to_string(scope);
        CHECK(skprof_register_superkernel("gpu", scope, name.c_str(), nodes, kStages, its, its[5]));
    }
    uint8_t *on_device;
    long *launches;
    CHECK(cudaMalloc(&on_device, args.size() * 8) || cudaMalloc(&launches, kBlocks * sizeof(long)));
    CHECK(cudaMemcpy(on_device, args.data(), args.size() * 8, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(launches, 0, kBlocks * sizeof(long)) || cudaDeviceSynchronize());
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    CHECK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeThreadLocal));
    for (int scope = 0; scope < kSuperkernels; scope++) {
        fused<<<kBlocks, 1, 0, cudaStreamPerThread>>>(on_device + scope * kArgsWords * 8, launches, plant);
    }
    CHECK(cudaStreamEndCapture(cudaStreamPerThread, &graph) || cudaGraphInstantiate(&ready, graph, 0));
    return ready;
}

// Waits for up to half a minute.
static void await_hang_snapshot() {
    char *folder;
    CHECK(skprof_output_dir(&folder));
    const auto is_saved = [&] {
        for (const auto &entry : std::filesystem::directory_iterator(folder)) {
            const std::string name = entry.path().filename();
            if (name.rfind("snapshot-", 0) == 0 && name.find("hang") != name.npos) return true;
        }
        return false;
    };
    for (int attempt = 0; attempt < 300 && !is_saved(); attempt++) usleep(100000);
    skprof_free(folder);
}

int main(int argc, char **argv) {
    if (argc != 3) return std::fputs("usage: flight slow|spin LAUNCHES\n", stderr), 2;
    const long steps = std::atol(argv[2]) / kSuperkernels, planted_step = steps * 9 / 10;
    int *released;
    CHECK(cudaHostAlloc(&released, sizeof(int), cudaHostAllocMapped));
    *released = 0;
    const Plant plant{planted_step * kSuperkernels + kPlantedScope, argv[1] == std::string("spin"), released};

    CHECK(skprof_init());
    const cudaGraphExec_t graph = build(plant);
    for (long step = 0; step < steps; step++) {
        skprof_graph_launch("gpu", 0);
        CHECK(cudaGraphLaunch(graph, cudaStreamPerThread));
        if (plant.spins && step == planted_step) {
            await_hang_snapshot();
            *plant.released = 1;
        }
        CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    }
    CHECK(skprof_shutdown());
    std::printf("planted in fused_%d, node Transform, in step %ld of %ld\n", kPlantedScope, planted_step, steps);
}
