// One life-cycle case a run, named by the first argument. tests/process/life_cycle.rs judges the files.
#include <dlfcn.h>
#include <signal.h>
#include <standin.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <filesystem>
#include <functional>
#include <map>
#include <thread>

#include "compiler.h"

static const int32_t kDevices[] = {0, 1};

static Superkernel on_device(int32_t device) {
    assert(aclrtSetDevice(device) == 0);
    return compile("48_1", static_cast<uint16_t>(device), "scope");
}

static void run(const Superkernel &superkernel, int launches) {
    while (launches-- > 0) superkernel.launch();
}

static void await_clean_exit(pid_t child) {
    int status = -1;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

static void hang_device() {
    standin_set_faults(0, 1000, 3600000000, 0);
    usleep(200000);
}

static long count_entries(const char *folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
}

// Forks while other threads keep every lock of ours busy. An alarm ends a child that hangs.
static void fork_under_load() {
    const Superkernel superkernel = on_device(0);
    std::atomic<bool> done{false};
    std::thread registrar([&] {
        for (uint16_t scope = 0; !done; scope++) {
            skprof_register_superkernel("busy", 100 + scope % 50, "name", nullptr, 0, nullptr, 0);
            skprof_find_superkernel("busy", 100);
        }
    });
    std::thread flusher([&] {
        while (!done) skprof_flush();
    });
    for (int round = 0; round < 40; round++) {
        skprof_mark("before fork");
        superkernel.launch();
        const pid_t child = fork();
        if (child == 0) {
            alarm(10);
            skprof_mark("in child");
            assert(!skprof_is_enabled() && skprof_init() == SKPROF_DISABLED);
            compile("49_1", 1, "child").launch();
            assert(skprof_flush() == SKPROF_OK && *skprof_find_superkernel("49_1", 1));
            exit(0);
        }
        await_clean_exit(child);
    }
    done = true;
    registrar.join();
    flusher.join();
}

static void *new_context() {
    void *context = nullptr;
    assert(aclrtCreateContext(&context, 0) == 0);
    return context;
}

static uint64_t buffer_of(const Superkernel &superkernel) {
    return superkernel.args[superkernel.args[3] / sizeof(uint64_t)];
}

// The device closes with its only context, and nobody is told.
static void context_recreated() {
    void *context = new_context();
    const Superkernel first = compile("48_1", 0, "scope");
    run(first, 4);
    assert(skprof_flush() == SKPROF_OK && aclrtDestroyContext(context) == 0);
    new_context();
    const Superkernel second = compile("48_2", 0, "scope");
    assert(buffer_of(second) != 0 && buffer_of(second) != buffer_of(first));
    run(second, 6);
}

// The default context, which skprof has never seen, keeps the device open.
static void run_on_a_destroyed_context() {
    assert(aclrtSetDevice(0) == 0);
    void *context = new_context();
    run(compile("48_1", 0, "scope"), 10);
    assert(aclrtDestroyContext(context) == 0);
}

static void context_outlives_the_next() {
    void *first = new_context();
    run(compile("48_1", 0, "scope"), 10);
    new_context();
    assert(aclrtDestroyContext(first) == 0);
}

static void context_beside_resets() {
    void *context = new_context();
    const Superkernel superkernel = compile("48_1", 0, "scope");
    const auto set_and_reset = [] { assert(aclrtSetDevice(0) == 0 && aclrtResetDevice(0) == 0); };
    for (int round = 0; round < 5; round++) {
        run(superkernel, 1);
        std::thread(set_and_reset).join();
        run(superkernel, 1);
        set_and_reset();
        assert(aclrtSetCurrentContext(context) == 0);
    }
}

static void profiler_warms_up() {
    const Superkernel superkernel = on_device(0);
    standin_profiler_warm_up("PROF_1", kDevices, 1);
    run(superkernel, 2000);
    standin_profiler_start("PROF_1", kDevices, 1);
    // The capture grows when the window opens.
    const auto size = [] { return std::filesystem::file_size("out/sk_capture_device_0.skcap"); };
    const auto closed_size = size();
    for (int tries = 0; size() == closed_size && tries < 500; tries++) usleep(1000);
    assert(skprof_flush() == SKPROF_OK);
    run(superkernel, 10);
    standin_profiler_stop();
}

static void rank_between_windows() {
    assert(skprof_set_rank(3) == SKPROF_OK);
    run(on_device(0), 10);
    assert(skprof_stop() == SKPROF_OK && skprof_set_rank(9) == SKPROF_OK);
    _exit(0);
}

// Under `skprof record`, which has a copy of skprof of its own.
static void beside_the_preload() {
    const auto preloads_mark = reinterpret_cast<void (*)(const char *)>(dlsym(RTLD_DEFAULT, "skprof_mark"));
    const Superkernel superkernel = on_device(0);
    skprof_range_push("linked range");
    preloads_mark("preload's mark");
    run(superkernel, 10);
    skprof_range_pop();
    skprof_stats stats;
    assert(skprof_set_rank(5) == SKPROF_OK && skprof_flush() == SKPROF_OK && skprof_is_enabled());
    assert(skprof_get_stats(&stats, sizeof stats) == SKPROF_OK && stats.records == 240);
    assert(superkernel.name == skprof_find_superkernel(skprof_find_model(0), 0));
}

// As CANN's logger does by default, this keeps only errors.
static void full_slot_with_logger() {
    const auto log = [](int level, const char *line, void *) {
        if (level >= SKPROF_LOG_ERROR) fprintf(stderr, "CANN: %s\n", line);
    };
    assert(skprof_set_log_callback(log, nullptr) == SKPROF_OK);
    run(on_device(0), 2000);
}

// Serves until its standard input closes.
static void serve() {
    const Superkernel superkernel = on_device(0);
    std::atomic<bool> done{false};
    std::thread device([&] {
        while (!done) superkernel.launch(), usleep(2000);
    });
    assert(write(1, "ready\n", 6) == 6);
    char byte;
    while (read(0, &byte, 1) > 0) {}
    done = true;
    device.join();
}

static const std::map<std::string, std::function<void()>> kCases = {
    {"exit", [] { run(on_device(0), 10); }},
    {"finalize", [] { run(on_device(0), 10), assert(aclFinalize() == 0), _exit(0); }},
    {"reset", [] { run(on_device(0), 10), aclrtResetDevice(0), usleep(200000), _exit(0); }},
    {"forced_reset", [] { on_device(0), run(on_device(0), 10), aclrtResetDeviceForce(0), _exit(0); }},
    {"reset_elsewhere", [] { run(on_device(0), 10), std::thread([] { aclrtResetDevice(0); }).join(); }},
    {"set_again", [] { run(on_device(0), 4), aclrtResetDevice(0), run(on_device(0), 6); }},
    {"two_devices", [] { run(on_device(0), 10), run(on_device(1), 3); }},
    {"launch_after_shutdown",
     [] {
         const long threads = count_entries("/proc/self/task"), files = count_entries("/proc/self/fd");
         const Superkernel superkernel = on_device(0);
         run(superkernel, 10);
         assert(skprof_shutdown() == SKPROF_OK && skprof_shutdown() == SKPROF_OK && !skprof_is_enabled());
         for (int tries = 0; count_entries("/proc/self/task") > threads; tries++) assert(tries < 500), usleep(10000);
         assert(count_entries("/proc/self/fd") == files);
         run(superkernel, 10);
     }},
    {"reset_during_shutdown",
     [] {
         run(on_device(0), 10), standin_set_faults(0, 1000, 20000, 0);
         std::thread resetter([] { usleep(50000), aclrtResetDevice(0); });
         skprof_shutdown(), resetter.join();
     }},
    {"built_before_init",
     [] {
         std::vector<uint64_t> args = empty_args();
         assert(skprof_register_superkernel("47_1", 0, "early", nullptr, 0, args.data(), 8 * args.size()) == SKPROF_OK);
         run(on_device(0), 10);
     }},
    {"fork", fork_under_load},
    {"fork_before_any_device",
     [] {
         assert(skprof_init() == SKPROF_OK);
         const pid_t child = fork();
         if (child == 0) assert(!skprof_is_enabled() && skprof_init() == SKPROF_OK), exit(0);
         await_clean_exit(child);
     }},
    {"killed", [] { run(on_device(0), 10), skprof_flush(), raise(SIGKILL); }},
    {"hang_at_stop",
     [] { run(on_device(0), 10), skprof_flush(), hang_device(), assert(skprof_stop() == SKPROF_TIMEOUT); }},
    {"hang_at_exit", [] { run(on_device(0), 10), skprof_flush(), hang_device(); }},
    {"hang_at_reset", [] { run(on_device(0), 10), skprof_flush(), hang_device(), aclrtResetDevice(0); }},
    {"full_disk",
     [] {
         const Superkernel superkernel = on_device(0);
         run(superkernel, 10);
         assert(skprof_flush() == SKPROF_OK);
         const rlimit limit{100000, 100000};
         setrlimit(RLIMIT_FSIZE, &limit);
         run(superkernel, 500);
         aclrtResetDevice(0);
         assert(skprof_flush() == SKPROF_IO_ERROR);
     }},
    {"closed_stderr",
     [] {
         int ends[2];
         assert(pipe(ends) == 0 && dup2(ends[1], 2) == 2 && close(ends[0]) == 0);
         skprof_log_models();
         run(on_device(0), 10);
     }},
    {"profiler_first",
     [] {
         standin_profiler_start("PROF_1", kDevices, 2);
         const Superkernel superkernel = on_device(0);
         standin_profiler_await_replay();
         run(superkernel, 10), standin_profiler_stop(), _exit(0);
     }},
    {"profiler_on_one_of_two",
     [] {
         const Superkernel first = on_device(0), second = on_device(1);
         standin_profiler_start("PROF_1", kDevices + 1, 1);
         run(first, 3), run(second, 10), standin_profiler_stop(), _exit(0);
     }},
    {"profiler_until_finalize",
     [] {
         const Superkernel first = on_device(0), second = on_device(1);
         standin_profiler_start("PROF_1", kDevices, 2);
         run(first, 10), run(second, 3), aclrtResetDevice(1), aclFinalize(), _exit(0);
     }},
    {"profiler_never_stops",
     [] {
         const Superkernel superkernel = on_device(0);
         standin_profiler_start("PROF_1", kDevices, 1), run(superkernel, 10);
     }},
    {"profiler_and_subscriptions",
     [] {
         const Superkernel superkernel = on_device(0);
         standin_profiler_subscribe(0, 1), run(superkernel, 7), standin_profiler_subscribe(0, 0);
         standin_profiler_start("PROF_1", kDevices, 1), run(superkernel, 2);
         standin_profiler_subscribe(0, 1), run(superkernel, 3), standin_profiler_subscribe(0, 0);
         run(superkernel, 5), standin_profiler_stop(), _exit(0);
     }},
    {"profiler_warms_up", profiler_warms_up},
    {"context_recreated", context_recreated},
    {"context_destroyed_then_exit", run_on_a_destroyed_context},
    {"context_destroyed_then_reset", [] { run_on_a_destroyed_context(), aclrtResetDevice(0), _exit(0); }},
    {"context_outlives_the_next", context_outlives_the_next},
    {"context_beside_resets", context_beside_resets},
    {"rank_between_windows", rank_between_windows},
    {"beside_the_preload", beside_the_preload},
    {"full_slot_with_logger", full_slot_with_logger},
    {"serve", serve},
};

int main(int, char **argv) { kCases.at(argv[1])(); }
