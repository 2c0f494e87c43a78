// A server that does what each line of its standard input says, and answers each with a number:
// a status, unless the command says otherwise. tests/process/uptime steers it.
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <standin.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cassert>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <thread>

#include "compiler.h"

static Superkernel latest;

static long build(long model) {
    latest = compile((std::to_string(model) + "_1").c_str(), 0, "scope");
    return SKPROF_OK;
}

static long run(long launches) {
    while (launches-- > 0) latest.launch();
    return SKPROF_OK;
}

// Answers with the flushes that failed. Slow copies let them all queue up.
static long flush_at_once(long callers) {
    standin_set_faults(0, 1000, 20000, 0);
    std::atomic<bool> go{false};
    std::atomic<long> failures{0};
    std::vector<std::thread> threads;
    while (callers-- > 0) {
        threads.emplace_back([&] {
            while (!go) usleep(20000);
            failures += skprof_flush() != SKPROF_OK;
        });
    }
    go = true;
    for (std::thread &thread : threads) thread.join();
    standin_set_faults(0, 0, 0, 0);
    return failures;
}

// The whole process stops while a flush waits for a copy, which has yet to take most of its time.
static long stop_during_a_flush(long) {
    standin_set_faults(0, 1000, 1500000, 0);
    usleep(100000);
    std::thread stopper([] {
        usleep(100000);
        standin_set_faults(0, 0, 0, 0);
        raise(SIGSTOP);
    });
    const int status = skprof_flush();
    stopper.join();
    return status;
}

static long exit_during_starts(long threads) {
    while (threads-- > 0) {
        std::thread([] {
            for (;;) skprof_start(), skprof_stop();
        }).detach();
    }
    usleep(50000);
    exit(0);
}

// What a library does that knows nothing of a closed stream.
static long print_to(long descriptor) {
    const std::string line(300, 'x');
    return write(static_cast<int>(descriptor), line.data(), line.size());
}

static std::vector<int> hoard;

// Takes all descriptors but so many.
static long leave_descriptors(long spare) {
    const rlimit limit{64, 64};
    assert(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    for (int copy; (copy = dup(0)) >= 0;) hoard.push_back(copy);
    for (; spare > 0; spare--) close(hoard.back()), hoard.pop_back();
    return 0;
}

static long free_descriptors(long) {
    for (const int copy : hoard) close(copy);
    hoard.clear();
    return 0;
}

// Runs launches of a model with two superkernels, with so many ticks between the two.
static long step(long pause_ticks) {
    static const Superkernel first = compile("50_1", 3, "first"), second = compile("50_1", 1, "second");
    first.launch();
    device_counter += static_cast<uint64_t>(pause_ticks);
    if (pause_ticks >= 0) second.launch();
    return SKPROF_OK;
}

static long steps(long count) {
    while (count-- > 0) step(0);
    return SKPROF_OK;
}

// Answers with the calls of the compiler's own callback. The process then dies at once if asked to.
static long fail_task(long dies) {
    static long own_calls = 0;
    aclrtSetExceptionInfoCallback([](void *) { own_calls++; });
    const size_t size = latest.args.size() * sizeof(uint64_t);
    void *args = nullptr;
    assert(aclrtMalloc(&args, size, 0) == 0 && aclrtMemcpy(args, size, latest.args.data(), size, 1) == 0);
    standin_fail_task(0, 507035, args, static_cast<uint32_t>(size), 26);
    if (dies) raise(SIGKILL);
    return own_calls;
}

static const std::map<std::string, std::function<long(long)>> kCommands = {
    {"build", build},
    {"run", run},
    {"step", step},
    {"steps", steps},
    {"half_a_step", [](long) { return step(-1); }},
    {"announce", [](long model) { return skprof_graph_launch((std::to_string(model) + "_1").c_str(), 0), 0; }},
    {"save", [](long number) { return skprof_save_snapshot(("request " + std::to_string(number)).c_str()); }},
    {"fail_task", fail_task},
    {"start", [](long) { return skprof_start(); }},
    {"stop", [](long) { return skprof_stop(); }},
    {"flush", [](long) { return skprof_flush(); }},
    {"flush_at_once", flush_at_once},
    {"stop_during_a_flush", stop_during_a_flush},
    {"exit_during_starts", exit_during_starts},
    {"close", [](long descriptor) { return close(static_cast<int>(descriptor)); }},
    {"print_to", print_to},
    {"leave_descriptors", leave_descriptors},
    {"free_descriptors", free_descriptors},
};

int main() {
    assert(aclrtSetDevice(0) == 0);
    std::string command;
    long number = 0;
    while (std::cin >> command >> number) std::cout << kCommands.at(command)(number) << std::endl;
}
