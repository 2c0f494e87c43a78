// The host of the preload's benchmarks. It prints its figures as a JSON array.
//
// Built with -DEMPTY_CALLS it is instead a library of runtime calls that do nothing. Preloaded
// behind skprof, it leaves only skprof's part of a call to be measured.
#include <dlfcn.h>
#include <malloc.h>
#include <standin.h>
#include <time.h>

#include <algorithm>
#include <cassert>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#ifdef EMPTY_CALLS

int aclrtSynchronizeStream(void *) { return 0; }
int aclrtMemcpyAsync(void *, size_t, const void *, size_t, unsigned, void *) { return 0; }
int aclrtLaunchKernel(void *, uint32_t, const void *, size_t, void *) { return 0; }
int aclmdlRIExecuteAsync(void *, void *) { return 0; }

#else

namespace {

constexpr int KERNELS_IN_A_SCOPE = 8;

double seconds(clockid_t clock) {
    timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

template <class Work>
double thread_cpu(Work work) {
    const double before = seconds(CLOCK_THREAD_CPUTIME_ID);
    work();
    return seconds(CLOCK_THREAD_CPUTIME_ID) - before;
}

void flush() {
    if (void *function = dlsym(RTLD_DEFAULT, "skprof_flush")) reinterpret_cast<int (*)()>(function)();
}

double heap_bytes() {
    const struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

// Captures at least so many tasks. Kernels in a scope with no name are not fused.
void *capture(void *stream, int tasks, const char *scope) {
    void *kernel = nullptr;
    uint64_t *word = nullptr;
    assert(standin_make_kernel("Add", STANDIN_VECTOR, 1000, &kernel) == 0);
    assert(aclrtMalloc(reinterpret_cast<void **>(&word), 64, 0) == 0);
    standin_kernel_args args{word, word, word, 1};
    // A header and three tensors.
    std::vector<uint32_t> blob(12 + 3 * 11, 0);
    blob[11] = 3;
    assert(aclmdlRICaptureBegin(stream, 0) == 0);
    // Each end of a scope is three tasks.
    for (int made = 0; made < tasks; made += KERNELS_IN_A_SCOPE + 6) {
        const std::string name = scope ? scope + std::to_string(made % 3) : "";
        assert(aclskScopeBegin(scope ? name.c_str() : nullptr, stream) == 0);
        for (int count = 0; count < KERNELS_IN_A_SCOPE; ++count) {
            assert(aclrtLaunchKernelWithHostArgs(kernel, 2, stream, nullptr, &args, sizeof args,
                                                 nullptr, 0) == 0);
            assert(standin_set_last_shapes(stream, blob.data(), 4 * blob.size()) == 0);
        }
        assert(aclskScopeEnd(scope ? name.c_str() : nullptr, stream) == 0);
    }
    void *graph = nullptr;
    assert(aclmdlRICaptureEnd(stream, &graph) == 0);
    return graph;
}

// The CPU seconds of one call, at best. Flushes keep the thread's buffer from filling.
template <class Call>
double cost_of(Call call) {
    constexpr int CALLS = 20000;
    double best = 1;
    for (int round = 0; round < 15; ++round) {
        const double cpu = thread_cpu([&] {
            for (int count = 0; count < CALLS; ++count) call();
        });
        best = std::min(best, cpu / CALLS);
        flush();
    }
    return best;
}

// Reading the clock; then a synchronise, a copy, a launch and a replay. Four streams and four
// graphs take turns.
std::vector<double> calls() {
    constexpr unsigned TURNS = 4;
    void *streams[TURNS];
    void *graphs[TURNS];
    for (unsigned at = 0; at < TURNS; ++at) {
        assert(aclrtCreateStream(&streams[at]) == 0);
        graphs[at] = capture(streams[at], 1, "scope");
        assert(aclskOptimize(graphs[at], nullptr) == 0);
    }
    unsigned turn = 0;
    const auto stream = [&] { return streams[++turn % TURNS]; };
    timespec now;
    return {
        cost_of([&] { clock_gettime(CLOCK_MONOTONIC_RAW, &now); }),
        cost_of([&] { aclrtSynchronizeStream(stream()); }),
        cost_of([&] { aclrtMemcpyAsync(nullptr, 8, nullptr, 8, 1, stream()); }),
        cost_of([&] { aclrtLaunchKernel(nullptr, 8, nullptr, 32, stream()); }),
        cost_of([&] {
            void *const next = stream();
            aclmdlRIExecuteAsync(graphs[turn % TURNS], next);
        }),
    };
}

// Of one compile: its CPU seconds, and the heap that it leaves in use. Then the process's threads
// and device memory.
std::vector<double> compile(void *stream, int tasks, const char *scope) {
    // A first, small graph pays for starting the recorder.
    assert(aclskOptimize(capture(stream, 1, scope), nullptr) == 0);
    void *graph = capture(stream, tasks, scope);
    flush();
    const double heap_before = heap_bytes();
    const double cpu = thread_cpu([&] { assert(aclskOptimize(graph, nullptr) == 0); });
    flush();
    const double heap = heap_bytes() - heap_before;
    const double threads = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    return {cpu, heap, threads, static_cast<double>(standin_allocated_bytes(0))};
}

}  // namespace

// usage: preload_host calls | preload_host fused|unfused TASKS
int main(int, char **words) {
    void *stream = nullptr;
    assert(aclrtSetDevice(0) == 0 && aclrtCreateStream(&stream) == 0);
    const std::string role = words[1];
    const std::vector<double> figures =
        role == "calls" ? calls()
                        : compile(stream, std::stoi(words[2]), role == "fused" ? "scope" : nullptr);
    const char *separator = "[";
    for (const double figure : figures) {
        std::printf("%s%.9g", separator, figure);
        separator = ", ";
    }
    std::puts("]");
}

#endif
