// A server with one small model, for the cases that examples/server does not have. The first
// argument names the case, and tests/process/preload.rs judges the files.
#include <dlfcn.h>
#include <standin.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>
#include <string>

namespace {

const int32_t DEVICE = 0;
constexpr uint32_t BLOCKS = 2;

// One of skprof's own functions, found as Python's ctypes.CDLL(None) would find it.
template <class Function>
Function *skprof(const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    assert(function);
    return reinterpret_cast<Function *>(function);
}

// One superkernel of two Vector kernels, on the calling thread's context.
struct Model {
    void *stream = nullptr;
    void *graph = nullptr;
    void *kernel = nullptr;
    uint64_t *word = nullptr;
    standin_kernel_args args{};

    explicit Model(bool fused = true, const char *scope = "mlp") {
        assert(standin_make_kernel("Add", STANDIN_VECTOR, 1000, &kernel) == 0);
        assert(aclrtMalloc(reinterpret_cast<void **>(&word), 64, 0) == 0);
        args = {word, word, word, 1};
        assert(aclrtCreateStream(&stream) == 0);
        assert(aclmdlRICaptureBegin(stream, 0) == 0);
        assert(aclskScopeBegin(scope, stream) == 0);
        launch();
        launch();
        assert(aclskScopeEnd(scope, stream) == 0);
        assert(aclmdlRICaptureEnd(stream, &graph) == 0);
        if (fused) assert(aclskOptimize(graph, nullptr) == 0);
    }

    void launch() {
        assert(aclrtLaunchKernelWithHostArgs(kernel, BLOCKS, stream, nullptr, &args, sizeof args,
                                             nullptr, 0) == 0);
    }

    void serve(int steps) const {
        for (int step = 0; step < steps; ++step) {
            assert(aclmdlRIExecuteAsync(graph, stream) == 0);
            assert(aclrtSynchronizeStream(stream) == 0);
        }
    }
};

void set_device() { assert(aclrtSetDevice(DEVICE) == 0); }

void fuse_nothing() {
    set_device();
    Model(false).serve(3);
    // The compiler runs, and finds only a region that is not to be fused.
    Model(true, nullptr).serve(3);
    const std::filesystem::directory_iterator threads("/proc/self/task");
    std::printf("%ld threads, %lu bytes\n", std::distance(threads, {}),
                standin_allocated_bytes(DEVICE));
}

// As a server that captures its graphs again, and runs on for longer than their names are kept.
void destroyed_graphs() {
    set_device();
    for (int graph = 0; graph < 20; ++graph) {
        const Model model;
        model.serve(1);
        assert(aclmdlRIDestroy(model.graph) == 0);
    }
    sleep(5);
    assert(aclmdlRIDestroy(Model().graph) == 0);
}

void failed_task() {
    set_device();
    Model().serve(10);
    standin_fail_task(DEVICE, 507035, nullptr, 0, -1);
}

// As Python's forked workers end: with no reset, no aclFinalize and no exit handler.
void forked_worker() {
    const pid_t worker = fork();
    if (worker == 0) {
        set_device();
        Model().serve(10);
        _exit(7);
    }
    int status = 0;
    assert(waitpid(worker, &status, 0) == worker && WEXITSTATUS(status) == 7);
}

// A helper that leaves by _exit shares the server's memory, and must not end its recording.
void vfork_helper() {
    set_device();
    const Model model;
    model.serve(4);
    const pid_t helper = vfork();
    if (helper == 0) _exit(0);
    assert(waitpid(helper, nullptr, 0) == helper);
    model.serve(6);
}

// The capture has the records, and the metadata, whose counts lag, does not.
void killed() {
    set_device();
    Model().serve(10);
    const auto get_stats = skprof<int(uint64_t *, size_t)>("skprof_get_stats");
    uint64_t devices_and_records[2] = {};
    for (int tries = 0; devices_and_records[1] < 60; ++tries) {
        assert(tries < 3000 && get_stats(devices_and_records, sizeof devices_and_records) == 0);
        usleep(10000);
    }
    raise(SIGKILL);
}

void destroyed_contexts() {
    for (const int steps : {4, 6}) {
        void *context = nullptr;
        assert(aclrtCreateContext(&context, DEVICE) == 0);
        const Model model;
        model.serve(steps);
        assert(aclmdlRIDestroy(model.graph) == 0);
        assert(aclrtDestroyContext(context) == 0);
        assert(standin_allocated_bytes(DEVICE) == 0);
    }
}

// A flush lends the caller's context to both devices, and only one of them closes with it.
void contexts_of_two_devices() {
    void *first = nullptr;
    void *second = nullptr;
    assert(aclrtCreateContext(&first, 0) == 0);
    Model().serve(4);
    assert(aclrtCreateContext(&second, 1) == 0);
    const Model model;
    assert(skprof<int()>("skprof_flush")() == 0);
    model.serve(6);
    assert(aclrtDestroyContext(second) == 0);
}

void late_rank() {
    set_device();
    const Model model;
    model.serve(4);
    assert(skprof<int(uint32_t)>("skprof_set_rank")(11) == 0);
    model.serve(6);
}

void warm_up() {
    set_device();
    const Model model;
    standin_profiler_warm_up("PROF_1", &DEVICE, 1);
    model.serve(700);
    standin_profiler_start("PROF_1", &DEVICE, 1);
    model.serve(10);
    standin_profiler_stop();
}

void own_announcements() {
    set_device();
    const Model model;
    model.serve(4);
    for (int step = 0; step < 6; ++step) {
        skprof<void(const char *, int32_t)>("skprof_graph_launch")("48_1", DEVICE);
        model.serve(1);
    }
}

// The copy and the last replay come $PAUSE seconds after a slot of 64 KiB has filled.
void spent_slots() {
    set_device();
    const Model model;
    model.serve(700);
    sleep(std::atoi(std::getenv("PAUSE")));
    uint64_t word = 0;
    assert(aclrtMemcpy(&word, sizeof word, model.word, sizeof word, 2) == 0);
    model.serve(1);
}

void every_call() {
    set_device();
    Model model;
    void *const stream = model.stream;
    void *event = nullptr;
    void *device_args = nullptr;
    uint64_t host[4] = {};
    standin_kernel_args &args = model.args;
    void *members[] = {&args.left, &args.right, &args.result, &args.constant};
    assert(aclrtCreateEvent(&event) == 0 && aclrtRecordEvent(event, stream) == 0);
    assert(aclrtMalloc(&device_args, sizeof args, 0) == 0);

    const int statuses[] = {
        aclrtMemcpy(device_args, sizeof args, &args, sizeof args, 1),
        aclrtMemcpyAsync(host, sizeof host, model.word, 16, 2, stream),
        aclrtMemcpyAsyncWithCondition(model.word + 1, 8, model.word, 8, 3, stream),
        aclrtLaunchKernel(model.kernel, 1, device_args, sizeof args, stream),
        aclrtLaunchKernelV2(model.kernel, 2, device_args, sizeof args, nullptr, stream),
        aclrtLaunchKernelWithConfig(model.kernel, 3, stream, nullptr, &args, nullptr),
        aclrtLaunchKernelWithHostArgs(model.kernel, 4, stream, nullptr, &args, sizeof args, nullptr, 0),
        aclrtLaunchKernelWithArgsArray(model.kernel, 5, stream, nullptr, members),
        aclmdlRIExecuteAsync(model.graph, stream),
        aclrtSynchronizeStream(stream),
        aclrtSynchronizeStreamWithTimeout(stream, -1),
        aclmdlRIExecute(model.graph, -1),
        aclrtSynchronizeEvent(event),
        aclrtSynchronizeEventWithTimeout(event, -1),
        aclrtSynchronizeDevice(),
        aclrtSynchronizeDeviceWithTimeout(-1),
        aclmdlRIDestroy(model.graph),
        aclmdlRICaptureBegin(stream, 0),
        aclmdlRICaptureEnd(stream, &model.graph),
    };
    for (const int status : statuses) assert(status == 0);
    assert(aclrtMemcpy(host, 8, model.word, 16, 2) != 0);
    int32_t id = -1;
    assert(aclrtStreamGetId(stream, &id) == 0);
    std::printf("%d\n", id);
}

const std::map<std::string, std::function<void()>> CASES = {
    {"failed_task", failed_task},   {"destroyed_graphs", destroyed_graphs},
    {"fuse_nothing", fuse_nothing}, {"forked_worker", forked_worker},
    {"vfork_helper", vfork_helper}, {"destroyed_contexts", destroyed_contexts},
    {"late_rank", late_rank},       {"own_announcements", own_announcements},
    {"warm_up", warm_up},           {"every_call", every_call},
    {"killed", killed},             {"contexts_of_two_devices", contexts_of_two_devices},
    {"spent_slots", spent_slots},
};

}  // namespace

int main(int, char **words) { CASES.at(words[1])(); }
