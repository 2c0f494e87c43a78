// Compiles a model, serves it through two profiler runs, and tears down as torch_npu does.
#include <standin.h>

#include <cinttypes>
#include <cstdio>

#include "compiler.h"

static void serve(const std::vector<Superkernel> &model, int steps) {
    for (int step = 0; step < steps; step++) {
        skprof_range_push("decode");
        skprof_graph_launch("48_1", 0);
        for (const Superkernel &superkernel : model) superkernel.launch();
        skprof_range_pop();
    }
}

// What an exception handler would print for a core that has stopped with this COND word.
static void explain(uint64_t word) {
    skprof_cond cond;
    check(skprof_decode_cond(word, &cond, sizeof cond));
    const char *model = skprof_find_model(cond.model_index);
    std::printf("COND %#" PRIx64 " is %s in %s of model %s\n", word,
                skprof_find_node(model, cond.scope_id, cond.task, nullptr),
                skprof_find_superkernel(model, cond.scope_id), model);
}

int main() {
    // A real compiler passes these lines to super_kernel.log.
    auto log = [](int level, const char *line, void *) { std::fprintf(stderr, "[%d] %s\n", level, line); };
    check(skprof_set_log_callback(log, nullptr));
    const int32_t device = 0;
    aclInit(nullptr);
    aclrtSetDevice(device);

    std::vector<Superkernel> model;
    standin_set_capturing(1);
    for (uint16_t layer = 0; layer < 4; layer++) model.push_back(compile("48_1", layer, "mlp"));
    standin_set_capturing(0);
    explain(model[3].args[4] | 2 << 8 | 2);

    serve(model, 2);
    for (const char *folder : {"PROF_1", "PROF_2"}) {
        standin_profiler_start(folder, &device, 1);
        serve(model, 5);
        standin_profiler_stop();
    }
    serve(model, 1);

    // No call to skprof is needed to save the tail.
    aclrtResetDevice(device);
    aclFinalize();

    skprof_stats stats;
    check(skprof_get_stats(&stats, sizeof stats));
    std::printf("%" PRIu64 " records, %" PRIu64 " lost\n", stats.records, stats.lost_records);
}
