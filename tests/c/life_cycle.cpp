// One life-cycle case a run, named by the first argument. tests/process.rs judges the files.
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
    {"serve", serve},
};

int main(int, char **argv) { kCases.at(argv[1])(); }
