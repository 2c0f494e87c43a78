// A simulated inference server in one process. It knows CANN's libraries and nothing else.
// With the same flags it prints the same results as serve.py.
#include <standin.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr char USAGE[] = R"(usage: serve [OPTION]...
  --workers N      threads with a device each (1)
  --threads N      models that each worker compiles at once, and then serves (1)
  --layers N       layers in a model, of 51 tasks each (4)
  --steps N        steps to serve (10)
  --forever        serve until SIGINT or SIGTERM
  --pause SECONDS  rest between steps (0)
  --no-fusion      do not call aclskOptimize
  --no-scopes      mark no scopes, so that all that can be fused is
  --time-optimize  print the time spent in aclskOptimize to stderr
  --inspect        print superkernels, records and leaked device memory to stderr
)";

struct Options {
    int workers = 1;
    int threads = 1;
    int layers = 4;
    int steps = 10;
    double pause_s = 0;
    bool forever = false;
    bool no_fusion = false;
    bool no_scopes = false;
    bool time_optimize = false;
    bool inspect = false;
};

constexpr unsigned HOST_TO_DEVICE = 1;
constexpr unsigned DEVICE_TO_HOST = 2;
constexpr unsigned DEVICE_TO_DEVICE = 3;
constexpr unsigned GLOBAL_CAPTURE = 0;

std::atomic<bool> stopping{false};

void check(int status, const char *function) {
    if (status == 0) return;
    std::fprintf(stderr, "serve: %s failed with %d\n", function, status);
    standin_check_rules();
    std::_Exit(1);
}

// The stand-in's injected faults are not meant for the server, so it asks to be spared.
#define CALL(function, ...) check((standin_spare_next(#function), function(__VA_ARGS__)), #function)

// A model's activations, of one word each.
enum Word { TOKEN, HIDDEN, NORMED, QUERY, CACHE, GATHERED, ROUTES, EXPERTS, LOAD, OUTPUT, WORDS };

struct KernelSpec {
    const char *name;
    uint8_t type;
    uint64_t duration_us;
};

constexpr KernelSpec KERNELS[] = {
    {"Embedding", STANDIN_VECTOR, 4},
    {"RmsNorm", STANDIN_VECTOR, 3},
    {"MatMul", STANDIN_CUBE, 12},
    {"RopeCache", STANDIN_VECTOR, 5},
    {"FlashAttention", STANDIN_MIX_1_2, 30},
    {"AllReduce", STANDIN_UNFUSIBLE, 15},
    {"AllGather", STANDIN_UNFUSIBLE, 35},
    {"GroupedMatmul", STANDIN_MIX_1_1, 20},
    {"SwiGlu", STANDIN_VECTOR, 4},
    {"Add", STANDIN_VECTOR, 2},
    {"Cast", STANDIN_VECTOR, 2},
    {"ExpertLoad", STANDIN_UNFUSIBLE, 6},
    {"Softmax", STANDIN_VECTOR, 5},
    {"Sample", STANDIN_VECTOR, 3},
};

using Kernels = std::map<std::string, void *>;

// A shape blob with one input and one output, both bfloat16 matrices of 16 rows.
std::vector<uint32_t> shapes(uint32_t blocks, uint32_t width_in, uint32_t width_out) {
    constexpr uint32_t ND = 2;
    constexpr uint32_t BF16 = 27;
    return {0, blocks, 0,    0,  0,         0, 0, 0, 0, 0, 0, 2,  // CacheopInfoBasic
            0, ND,     BF16, 16, width_in,  0, 0, 0, 0, 0, 0,     // the input
            1, ND,     BF16, 16, width_out, 0, 0, 0, 0, 0, 0};    // the output
}

class Model {
public:
    Model(const Options &options, const Kernels &kernels) : options_(options), kernels_(kernels) {
        void *memory = nullptr;
        CALL(aclrtMalloc, &memory, BYTES, 0);
        CALL(aclrtMemset, memory, BYTES, 0, BYTES);
        words_ = static_cast<uint64_t *>(memory);
        CALL(aclrtCreateStream, &main_);
        CALL(aclrtCreateStream, &side_);
    }

    void compile() {
        CALL(aclmdlRICaptureBegin, main_, GLOBAL_CAPTURE);
        launch(main_, "Embedding", 8, {TOKEN, OUTPUT, NORMED}, 1, 4096);
        CALL(aclrtMemcpyAsync, words_ + HIDDEN, 8, words_ + NORMED, 8, DEVICE_TO_DEVICE, main_);
        for (int layer = 0; layer < options_.layers; ++layer) capture_layer();
        capture_head();
        CALL(aclmdlRICaptureEnd, main_, &graph_);
        if (options_.no_fusion) return;

        const auto start = std::chrono::steady_clock::now();
        CALL(aclskOptimize, graph_, nullptr);
        const std::chrono::duration<double, std::milli> spent =
            std::chrono::steady_clock::now() - start;
        if (options_.time_optimize) std::fprintf(stderr, "aclskOptimize: %.3f ms\n", spent.count());
    }

    uint64_t step(uint64_t token) {
        CALL(aclrtMemcpyAsync, words_ + TOKEN, 8, &token, 8, HOST_TO_DEVICE, main_);
        CALL(aclmdlRIExecuteAsync, graph_, main_);
        CALL(aclrtSynchronizeStream, main_);
        standin_kernel_args args{words_ + HIDDEN, words_ + LOAD, words_ + OUTPUT, 0};
        CALL(aclrtLaunchKernelWithHostArgs, kernels_.at("Sample"), 1, main_, nullptr, &args,
             sizeof args, nullptr, 0);
        CALL(aclrtSynchronizeStream, main_);
        uint64_t output = 0;
        CALL(aclrtMemcpy, &output, 8, words_ + OUTPUT, 8, DEVICE_TO_HOST);
        return output;
    }

    void print_superkernels(int device) const {
        uint64_t identity = 0;
        char entry[256];
        size_t index = 0;
        while (standin_get_superkernel(graph_, index++, &identity, entry, sizeof entry) == 0) {
            std::fprintf(stderr, "device %d superkernel 0x%" PRIx64 " %s\n", device, identity,
                         entry);
        }
    }

    void destroy() {
        CALL(aclmdlRIDestroy, graph_);
        for (void *event : events_) CALL(aclrtDestroyEvent, event);
        CALL(aclrtDestroyStream, main_);
        CALL(aclrtDestroyStream, side_);
        CALL(aclrtFree, words_);
    }

private:
    static constexpr size_t BYTES = WORDS * sizeof(uint64_t);

    void capture_layer() {
        const size_t first_event = events_.size();
        begin_scope("attention");
        launch(main_, "RmsNorm", 8, {HIDDEN, HIDDEN, NORMED}, 4096, 4096);
        wait(side_, record(main_));
        launch(main_, "MatMul", 24, {NORMED, HIDDEN, QUERY}, 4096, 6144);
        launch(side_, "RopeCache", 16, {NORMED, CACHE, CACHE}, 4096, 1024);
        wait(main_, record(side_));
        launch(main_, "FlashAttention", 24, {QUERY, CACHE, QUERY}, 6144, 4096);
        launch(main_, "MatMul", 20, {QUERY, HIDDEN, HIDDEN}, 4096, 4096);
        end_scope("attention");

        launch(main_, "AllReduce", 8, {HIDDEN, HIDDEN, HIDDEN}, 4096, 4096);
        wait(side_, record(main_));
        launch(side_, "AllGather", 8, {HIDDEN, CACHE, GATHERED}, 4096, 8192);
        void *gathered = record(side_);

        begin_scope("moe");
        launch(main_, "RmsNorm", 8, {HIDDEN, HIDDEN, NORMED}, 4096, 4096);
        launch(main_, "MatMul", 4, {NORMED, HIDDEN, ROUTES}, 4096, 256);
        begin_scope("experts");
        wait(main_, gathered);
        launch(main_, "GroupedMatmul", 16, {ROUTES, GATHERED, EXPERTS}, 8192, 3072);
        launch(main_, "SwiGlu", 16, {EXPERTS, ROUTES, ROUTES}, 3072, 1536);
        void *routed = record(main_);
        launch(main_, "GroupedMatmul", 16, {ROUTES, EXPERTS, EXPERTS}, 1536, 4096);
        end_scope("experts");
        launch(main_, "Add", 32, {EXPERTS, HIDDEN, HIDDEN}, 4096, 4096);
        launch(main_, "Cast", 8, {HIDDEN, NORMED, HIDDEN}, 4096, 4096);
        end_scope("moe");

        wait(side_, routed);
        launch(side_, "ExpertLoad", 1, {ROUTES, LOAD, LOAD}, 1536, 256);
        wait(main_, record(side_));
        for (size_t event = first_event; event < events_.size(); ++event) {
            CALL(aclrtResetEvent, events_[event], main_);
        }
    }

    void capture_head() {
        begin_scope("head");
        launch(main_, "MatMul", 24, {HIDDEN, HIDDEN, QUERY}, 4096, 1024);
        launch(main_, "MatMul", 24, {QUERY, HIDDEN, HIDDEN}, 1024, 32000);
        begin_scope(nullptr);
        launch(main_, "Softmax", 16, {HIDDEN, QUERY, HIDDEN}, 32000, 32000);
        end_scope(nullptr);
        end_scope("head");
    }

    // The operands are the two words that it reads and the one that it writes.
    void launch(void *stream, const char *kernel, uint32_t blocks, std::array<Word, 3> operands,
                uint32_t width_in, uint32_t width_out) {
        const auto [left, right, result] = operands;
        standin_kernel_args args{words_ + left, words_ + right, words_ + result, ++launches_};
        CALL(aclrtLaunchKernelWithHostArgs, kernels_.at(kernel), blocks, stream, nullptr, &args,
             sizeof args, nullptr, 0);
        const std::vector<uint32_t> blob = shapes(blocks, width_in, width_out);
        CALL(standin_set_last_shapes, stream, blob.data(), blob.size() * sizeof(uint32_t));
    }

    void *record(void *stream) {
        void *&event = events_.emplace_back();
        CALL(aclrtCreateEvent, &event);
        CALL(aclrtRecordEvent, event, stream);
        return event;
    }

    static void wait(void *stream, void *event) { CALL(aclrtStreamWaitEvent, stream, event); }

    void begin_scope(const char *name) {
        if (!options_.no_scopes) CALL(aclskScopeBegin, name, main_);
    }

    void end_scope(const char *name) {
        if (!options_.no_scopes) CALL(aclskScopeEnd, name, main_);
    }

    const Options &options_;
    const Kernels &kernels_;
    uint64_t *words_ = nullptr;
    void *main_ = nullptr;
    void *side_ = nullptr;
    void *graph_ = nullptr;
    std::vector<void *> events_;
    uint64_t launches_ = 0;
};

void compile_all(std::vector<Model> &models) {
    if (models.size() == 1) return models[0].compile();
    void *context = nullptr;
    CALL(aclrtGetCurrentContext, &context);
    std::vector<std::thread> threads;
    for (Model &model : models) {
        threads.emplace_back([&model, context] {
            CALL(aclrtSetCurrentContext, context);
            model.compile();
        });
    }
    for (std::thread &thread : threads) thread.join();
}

// Serves on one device, and gives the line to print.
std::string serve(const Options &options, const Kernels &kernels, int device) {
    CALL(aclrtSetDevice, device);
    std::vector<Model> models;
    for (int count = 0; count < options.threads; ++count) models.emplace_back(options, kernels);
    compile_all(models);

    uint64_t token = device + 1;
    long steps = 0;
    for (; (options.forever || steps < options.steps) && !stopping; ++steps) {
        for (Model &model : models) token = model.step(token);
        std::this_thread::sleep_for(std::chrono::duration<double>(options.pause_s));
    }

    check(aclrtSynchronizeDevice(), "aclrtSynchronizeDevice");
    for (Model &model : models) {
        if (options.inspect) model.print_superkernels(device);
        model.destroy();
    }
    if (options.inspect) {
        std::fprintf(stderr, "device %d records %" PRIu64 "\n", device,
                     standin_attempted_records(device));
        std::fprintf(stderr, "device %d allocated %" PRIu64 "\n", device,
                     standin_allocated_bytes(device));
    }
    CALL(aclrtResetDevice, device);
    char line[80];
    std::snprintf(line, sizeof line, "worker %d: %016" PRIx64 " after %ld steps", device, token,
                  steps);
    return line;
}

[[noreturn]] void refuse() {
    std::fputs(USAGE, stderr);
    std::exit(2);
}

double parse_number(const char *text) {
    if (!text) refuse();
    char *end = nullptr;
    const double number = std::strtod(text, &end);
    if (end == text || *end != '\0' || !(number >= 0 && number <= 1e9)) refuse();
    return number;
}

Options parse(char **words) {
    Options options;
    const std::map<std::string, int *> counts{{"--workers", &options.workers},
                                              {"--threads", &options.threads},
                                              {"--layers", &options.layers},
                                              {"--steps", &options.steps}};
    const std::map<std::string, bool *> switches{{"--forever", &options.forever},
                                                 {"--no-fusion", &options.no_fusion},
                                                 {"--no-scopes", &options.no_scopes},
                                                 {"--time-optimize", &options.time_optimize},
                                                 {"--inspect", &options.inspect}};
    while (*words) {
        const std::string word = *words++;
        if (switches.count(word) > 0) {
            *switches.at(word) = true;
        } else if (counts.count(word) > 0) {
            *counts.at(word) = static_cast<int>(parse_number(*words++));
        } else if (word == "--pause") {
            options.pause_s = parse_number(*words++);
        } else {
            refuse();
        }
    }
    return options;
}

}  // namespace

int main(int, char **words) {
    const Options options = parse(words + 1);
    if (options.forever) {
        for (int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { stopping = true; });
    }
    CALL(aclInit, nullptr);
    Kernels kernels;
    for (const auto &[name, type, duration_us] : KERNELS) {
        CALL(standin_make_kernel, name, type, duration_us * 1000, &kernels[name]);
    }

    std::vector<std::string> lines(options.workers);
    std::vector<std::thread> workers;
    for (int device = 0; device < options.workers; ++device) {
        workers.emplace_back([&, device] { lines[device] = serve(options, kernels, device); });
    }
    for (std::thread &worker : workers) worker.join();
    for (const std::string &line : lines) std::puts(line.c_str());
    check(aclFinalize(), "aclFinalize");
}
