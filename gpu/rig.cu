// Runs a fused three-stage kernel that logs through skprof_kernel.h, and checks what skprof reads.
//
// usage: rig LAUNCHES ITERATIONS [LAUNCHES_BETWEEN_EMPTYINGS]
//
// The kernel sums a hash of every record that it logs. The host sums the same hash over the live
// feed, so with no loss equal sums show that no record was missed, repeated or altered.
#include <skprof.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#define SKPROF_FN __device__ inline
#include <skprof_kernel.h>

constexpr int kBlocks = 108, kThreads = 256, kStages = 3, kSuperkernels = 100;
constexpr int kArgsWords = 16;

static void check(int status, const char *what) {
    if (status == 0) return;
    std::fprintf(stderr, "%s failed with %d: %s\n", what, status, skprof_last_error());
    std::exit(1);
}
#define CHECK(call) check(call, #call)

__host__ __device__ inline uint64_t hash(uint32_t sk, uint32_t core, uint32_t node, uint32_t block,
                                         uint64_t start, uint64_t end) {
    uint64_t state = uint64_t(sk) << 48 | uint64_t(core) << 40 | uint64_t(block) << 32 | node;
    state = (state ^ start) * 0xD6E8FEB86659FD93ull;
    state = (state ^ state >> 29 ^ end) * 0xD6E8FEB86659FD93ull;
    return state ^ state >> 32;
}

__device__ inline uint64_t now() {
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

// Each thread block stands for one core. Its first thread logs, as a core's scalar unit does.
__global__ void fused(const uint8_t *args, float *data, int iterations, uint64_t *sums) {
    const skprof::Config config = skprof::load_config(args);
    const uint32_t core = blockIdx.x, in_half = core % 54;
    const bool is_cube = in_half < 18;
    const uint8_t blocks = is_cube ? 36 : 72;
    const uint8_t block = is_cube ? core / 54 * 18 + in_half : core / 54 * 36 + in_half - 18;
    uint64_t sum = 0;
    auto log = [&](uint32_t node, uint64_t start) {
        if (threadIdx.x != 0 || !config.enabled) return;
        const uint64_t end = now();
        skprof::record(config, core, node, block, blocks, start, end);
        sum += hash(config.sk_id, core, node, block, start, end);
    };

    const uint64_t begin = now();
    float value = data[core * kThreads + threadIdx.x];
    for (int stage = 0; stage < kStages; stage++) {
        const uint64_t start = now();
        for (int i = 0; i < iterations; i++) value = fmaf(value, 0.999f, 0.5f + stage);
        data[core * kThreads + threadIdx.x] = value;
        __syncthreads();
        log(stage, start);
    }
    log(skprof::kWholeSuperkernel, begin);
    if (threadIdx.x == 0) sums[core] += sum;
}

// A graph of one launch of each superkernel, with args as skprof patches them or left disabled.
static cudaGraphExec_t build(bool recorded, int iterations, float *data, uint64_t *sums) {
    std::vector<uint64_t> args(kSuperkernels * kArgsWords);
    for (int scope = 0; scope < kSuperkernels; scope++) {
        uint64_t *its = &args[scope * kArgsWords];
        its[5] = kArgsWords * 8, its[3] = its[5] - sizeof(skprof::Config);
        skprof_node nodes[kStages] = {{"Load", 36}, {"Transform", 36}, {"Store", 36}};
        if (recorded) CHECK(skprof_register_superkernel("gpu", scope, "fused", nodes, kStages, its, its[5]));
    }
    uint8_t *on_device;
    CHECK(cudaMalloc(&on_device, args.size() * 8));
    CHECK(cudaMemcpy(on_device, args.data(), args.size() * 8, cudaMemcpyHostToDevice));
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    CHECK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeThreadLocal));
    for (int scope = 0; scope < kSuperkernels; scope++) {
        fused<<<kBlocks, kThreads, 0, cudaStreamPerThread>>>(on_device + scope * kArgsWords * 8, data, iterations, sums);
    }
    CHECK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    CHECK(cudaGraphInstantiate(&ready, graph, 0));
    return ready;
}

// The device's microseconds for one launch, over so many.
static double run(cudaGraphExec_t graph, long launches) {
    cudaEvent_t before, after;
    CHECK(cudaEventCreate(&before) || cudaEventCreate(&after) || cudaEventRecord(before, cudaStreamPerThread));
    for (long done = 0; done < launches; done += kSuperkernels) CHECK(cudaGraphLaunch(graph, cudaStreamPerThread));
    float ms = 0;
    CHECK(cudaEventRecord(after, cudaStreamPerThread) || cudaEventSynchronize(after));
    CHECK(cudaEventElapsedTime(&ms, before, after));
    return 1e3 * ms / launches;
}

int main(int argc, char **argv) {
    if (argc < 3) return std::fputs("usage: rig LAUNCHES ITERATIONS [LAUNCHES_BETWEEN_EMPTYINGS]\n", stderr), 2;
    const long launches = std::atol(argv[1]), piece = argc > 3 ? std::atol(argv[3]) : launches;
    float *data;
    uint64_t *sums;
    CHECK(cudaMalloc(&data, kBlocks * kThreads * 4) || cudaMemset(data, 0, kBlocks * kThreads * 4));
    CHECK(cudaMalloc(&sums, kBlocks * 8) || cudaMemset(sums, 0, kBlocks * 8) || cudaDeviceSynchronize());
    const cudaGraphExec_t plain = build(false, std::atoi(argv[2]), data, sums);
    run(plain, 20000);
    const double off_us = run(plain, 20000);

    CHECK(skprof_init());
    const cudaGraphExec_t recorded = build(true, std::atoi(argv[2]), data, sums);
    skprof_subscription *feed;
    CHECK(skprof_subscribe(65536, &feed));
    uint64_t read_sum = 0, missed = 0, disordered = 0;
    std::thread reader([&] {
        std::vector<uint64_t> last_end(kBlocks);
        skprof_batch batch;
        for (int status; (status = skprof_next_batch(feed, 100, &batch, sizeof batch)) != SKPROF_DISABLED;) {
            if (status != SKPROF_OK) continue;
            for (const skprof_record *it = batch.records; it < batch.records + batch.count; it++) {
                read_sum += hash(it->sk_id, it->core, it->node_id, it->block, it->start_ns, it->end_ns);
                disordered += it->end_ns < last_end[it->core] || it->sk_id >= kSuperkernels;
                last_end[it->core] = it->end_ns;
            }
            missed = batch.missed_records;
        }
    });
    double on_us = 0;
    for (long done = 0; done < launches; done += piece) {
        on_us += run(recorded, piece) * piece / launches;
        if (piece < launches) CHECK(skprof_empty_slots());
    }
    skprof_stats stats;
    CHECK(skprof_stop() || skprof_get_stats(&stats, sizeof stats) || skprof_shutdown());
    reader.join();

    uint64_t each[kBlocks], written_sum = 0;
    CHECK(cudaMemcpy(each, sums, sizeof each, cudaMemcpyDeviceToHost));
    for (uint64_t sum : each) written_sum += sum;
    const uint64_t written = uint64_t(launches) * kBlocks * (kStages + 1), missing = written - stats.records;
    std::printf("written %" PRIu64 " (%.1f million/s), read %" PRIu64 ", missing %" PRIu64 ", counted lost %" PRIu64
                ", uncounted gaps %" PRIu64 ", sums %s, launch %.2f us off and %.2f us on (%+.1f%%)\n",
                written, kBlocks * (kStages + 1) / on_us, stats.records, missing, stats.lost_records, stats.uncounted_gaps,
                missing ? "not comparable" : read_sum == written_sum ? "equal" : "DIFFER", off_us, on_us,
                100 * (on_us / off_us - 1));
    const bool accounted = missing == stats.lost_records || stats.uncounted_gaps > 0;
    return !accounted || disordered || missed || (!missing && read_sum != written_sum);
}
