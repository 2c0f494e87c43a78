/* A C99 program written against the first release, whose header lies beside it. Both are frozen:
 * every later library must link with it and pass. It calls every function, with profiling on if it
 * is given the argument "on". */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "skprof.h"

static int lines;

static void count_line(int level, const char *line, void *data) {
    assert(level >= SKPROF_LOG_INFO && level <= SKPROF_LOG_ERROR && strstr(line, " profiling] "));
    ++*(int *)data;
}

static void nonsense_gets_a_status(void) {
    uint64_t args[16] = {0};
    skprof_node unzeroed = {0};
    skprof_stats stats;
    char *text;
    uint8_t kind;
    unzeroed.reserved[3] = 1;
    assert(skprof_register_superkernel(NULL, 0, "n", NULL, 0, NULL, 0) == SKPROF_INVALID_ARGUMENT);
    assert(strstr(skprof_last_error(), "model_id"));
    assert(skprof_register_superkernel("m", 0, "n", NULL, 1, NULL, 0) == SKPROF_INVALID_ARGUMENT);
    assert(skprof_register_superkernel("m", 0, "n", &unzeroed, 1, NULL, 0) == SKPROF_INVALID_ARGUMENT);
    assert(skprof_register_superkernel("m", 0, "n", &unzeroed, (size_t)-1, NULL, 0) == SKPROF_INVALID_ARGUMENT);
    assert(skprof_register_superkernel("48_1", 0, "n", NULL, 0, args, 40) == SKPROF_BAD_DEVICE_ARGS);
    assert(skprof_superkernel_name(0, NULL, NULL, 0, &text) == SKPROF_INVALID_ARGUMENT);
    assert(skprof_superkernel_name(0, "", NULL, 0, NULL) == SKPROF_INVALID_ARGUMENT);
    assert(skprof_merge_shape_blobs("n", 7, 1, NULL, 0, NULL, NULL) == SKPROF_INVALID_ARGUMENT);
    assert(skprof_get_stats(NULL, sizeof stats) == SKPROF_INVALID_ARGUMENT);
    assert(skprof_get_stats(&stats, 0) == SKPROF_INVALID_ARGUMENT);
    assert(skprof_core_kind("Ascend950PR_9599", 108, &kind) == SKPROF_INVALID_ARGUMENT);
    assert(skprof_next_batch(NULL, 0, NULL, 0) == SKPROF_INVALID_ARGUMENT);
    assert(!*skprof_find_superkernel(NULL, 0) && !*skprof_find_node(NULL, 0, 0, NULL));
    skprof_range_push(NULL), skprof_range_pop(), skprof_free(NULL), skprof_unsubscribe(NULL);
}

static void names_read_back(uint64_t identity) {
    skprof_cond cond;
    uint32_t blocks = 9;
    uint16_t index;
    uint8_t kind;
    assert(skprof_decode_cond(identity | 1 << 8 | 2, &cond, sizeof cond) == SKPROF_OK);
    assert(cond.model_index == 1 && cond.scope_id == 7 && cond.task == 1 && cond.state == 2);
    assert(!strcmp(skprof_find_model(1), "48_1") && !*skprof_find_model(2) && skprof_model_count() == 2);
    assert(skprof_register_model("48_1", &index) == SKPROF_OK && index == 1);
    assert(!strcmp(skprof_find_superkernel("48_1", 7), "sk_7_s_start_a\"\xFF_end_a\"\xFF"));
    assert(!*skprof_find_superkernel("48_2", 7));
    assert(!*skprof_find_node("48_1", 7, 0, &blocks) && blocks == 0);
    assert(!strcmp(skprof_find_node("48_1", 7, 1, &blocks), "a\"\xFF") && blocks == 8);
    assert(skprof_core_kind("Ascend950PR_9599", 20, &kind) == SKPROF_OK && kind == SKPROF_CORE_VECTOR);
    assert(skprof_core_kind("Ascend910B2", 20, &kind) == SKPROF_OK && kind == SKPROF_CORE_CUBE);
    lines = 0;
    skprof_log_models();
    assert(lines == 3);
}

static void blobs_merge(void) {
    uint32_t node[12 + 11] = {0}, header[12];
    skprof_blob blobs[3] = {{NULL, 0}};
    void *merged;
    size_t size;
    node[10] = 5, node[11] = 1;
    blobs[1].data = blobs[2].data = node, blobs[1].size = sizeof node, blobs[2].size = 60;
    lines = 0;
    assert(skprof_merge_shape_blobs("sk", 6, 20, blobs, 3, &merged, &size) == SKPROF_OK);
    memcpy(header, merged, sizeof header);
    assert(size == sizeof node && header[0] == 4 && header[1] == (2 << 16 | 20) && header[10] == 1);
    assert(header[11] == 1 && lines == 1);
    skprof_free(merged);
}

/* Stores one record on core 25 as the stock kernel does, and follows it to the feed. */
static void a_record_arrives(const uint64_t *config) {
    uint64_t *slot = (uint64_t *)(uintptr_t)(config[0] + 25 * config[3]);
    skprof_subscription *subscription;
    skprof_batch batch;
    skprof_stats stats;
    char *folder;
    assert(config[2] == (1ull << 32 | 7) && config[3] == 64 * 1024);
    assert(skprof_subscribe(4, &subscription) == SKPROF_OK);
    assert(skprof_next_batch(subscription, 1, &batch, sizeof batch) == SKPROF_TIMEOUT);
    slot[1] = config[1], slot[2] = 1ull << 32 | 7, slot[3] = 8 << 8 | 3, slot[4] = 50, slot[5] = 150;
    slot[0] = 48;
    assert(skprof_flush() == SKPROF_OK && skprof_save_gm_image() == SKPROF_OK);
    assert(skprof_next_batch(subscription, 0, &batch, sizeof batch) == SKPROF_OK);
    assert(batch.count == 1 && batch.device == 0 && batch.missed_batches == 0);
    assert(batch.records->start_ns == 1000 && batch.records->end_ns == 3000 && batch.records->core == 25);
    assert(batch.records->model_index == 1 && batch.records->sk_id == 7 && batch.records->node_id == 1);
    assert(batch.records->block == 3 && batch.records->blocks == 8 && batch.records->core_kind == 1);
    assert(skprof_empty_slots() == SKPROF_OK && slot[0] == 0);
    assert(skprof_stop() == SKPROF_OK && skprof_start() == SKPROF_OK);
    assert(skprof_get_stats(&stats, sizeof stats) == SKPROF_OK && stats.devices == 1 && stats.records == 1);
    assert(skprof_output_dir(&folder) == SKPROF_OK && folder[0] == '/');
    skprof_free(folder);
    skprof_unsubscribe(subscription);
}

int main(int argc, char **argv) {
    const int on = argc > 1 && !strcmp(argv[1], "on");
    uint64_t args[16] = {0};
    skprof_node nodes[2] = {{0}};
    uint16_t index;
    char *name;
    assert(skprof_version()[0] && skprof_set_log_callback(count_line, &lines) == SKPROF_OK);
    assert((skprof_init() == SKPROF_OK) == on && (skprof_init() == SKPROF_OK) == on);
    assert(skprof_is_enabled() == on && lines >= (argc > 1));
    printf("%s\n", skprof_last_error());

    args[3] = 96, args[5] = 128, args[12] = 99;
    nodes[1].name = "a\"\xFF", nodes[1].num_blocks = 8;
    assert(skprof_register_model("47_1", &index) == SKPROF_OK && index == 0);
    assert(skprof_superkernel_name(7, "s", nodes, 2, &name) == SKPROF_OK);
    assert(skprof_register_superkernel("48_1", 7, name, nodes, 2, args, sizeof args) == SKPROF_OK);
    skprof_free(name);
    names_read_back(args[4]);
    blobs_merge();

    skprof_name_thread("main"), skprof_range_push("step"), skprof_graph_launch("48_1", 0);
    skprof_mark("mark"), skprof_counter("tokens", 16), skprof_range_pop();
    if (on) {
        a_record_arrives(args + 12);
    } else {
        assert(!(args[12] | args[13] | args[14] | args[15]));
        assert(skprof_start() == SKPROF_DISABLED && skprof_flush() == SKPROF_OK);
    }
    nonsense_gets_a_status();
    assert(skprof_shutdown() == SKPROF_OK && !skprof_is_enabled() && *skprof_find_model(0));
    return skprof_set_log_callback(NULL, NULL);
}
