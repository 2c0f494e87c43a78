// A stand-in libascendsk.so: it fuses a captured graph through the calls, and into the args, that
// CANN's compiler is known to use. One optimise shares only three counters with another.
#include <atomic>

#include "args.h"

namespace {

std::atomic<uint16_t> next_model_index{0};
std::atomic<uint16_t> next_scope_id{0};
std::atomic<uint32_t> next_constant_entry{0};

void free_with_model(void *address) { aclrtFree(address); }

// Zeroed device memory that lasts as long as the model.
void *allocate(void *model, size_t size) {
    const RelaxedCapture relaxed;
    void *address = nullptr;
    check(SPARED(aclrtMalloc, &address, size, 0));
    const int registered = SPARED(aclmdlRIDestroyRegisterCallback, model, free_with_model, address);
    if (registered != 0) aclrtFree(address);
    check(registered);
    check(SPARED(aclrtMemset, address, size, 0, size));
    return address;
}

void *find_entry(const Entry &entry, const Settings &settings) {
    void *binary = standin_entry_binary();
    std::string name = "sk_entry_" + entry.layout;
    if (settings.recording_entries) name += "_dump_profiling";
    if (settings.early_start) name += "_early_start";
    if (settings.constant_entries) {
        name = "sk_constant_entry_" + std::to_string(next_constant_entry++);
        check(standin_make_constant_entry(name.c_str(), entry.layout.c_str(), &binary));
    }
    void *function = nullptr;
    check(aclrtBinaryGetFunction(binary, name.c_str(), &function));
    return function;
}

class Optimizer {
public:
    explicit Optimizer(void *model)
        : model_(model),
          graph_(read_graph(model)),
          groups_(find_groups(graph_)),
          flags_(plan_flags(graph_, groups_)),
          rewritten_(graph_.size()) {}

    void run() {
        allocate_memory();
        // Taken together, so that a model's ids do not depend on what other threads do meanwhile.
        uint16_t scope_id = next_scope_id.fetch_add(static_cast<uint16_t>(groups_.size()));
        for (const Group &group : groups_) fuse(group, scope_id++);
        for (size_t seq = 0; seq < graph_.size(); ++seq) {
            if (!rewritten_[seq]) rewrite_unfused(seq);
        }
        if (changed_) check(aclmdlRIUpdate(model_));
    }

private:
    // The flags, and behind them the stock recorder's buffer.
    void allocate_memory() {
        const size_t flag_bytes = (flags_.count * sizeof(uint64_t) + 63) / 64 * 64;
        const size_t buffer_bytes = size_t{settings_.slot_bytes} * settings_.core_slots;
        if (groups_.empty() || flag_bytes + buffer_bytes == 0) return;
        void *memory = allocate(model_, flag_bytes + buffer_bytes);
        flags_.words = static_cast<uint64_t *>(memory);
        if (buffer_bytes > 0) buffer_ = static_cast<uint8_t *>(memory) + flag_bytes;
    }

    void fuse(const Group &group, uint16_t scope_id) {
        Superkernel superkernel;
        superkernel.nodes = find_nodes(graph_, group, flags_);
        superkernel.entry = choose_entry(superkernel.nodes);
        superkernel.queues = build_queues(superkernel.nodes, superkernel.entry);
        if (settings_.early_start) start_early(superkernel.queues);
        superkernel.identity = uint64_t{model_index_} << 32 | uint64_t{scope_id} << 16;
        if (buffer_) {
            superkernel.config = {buffer_, model_index_, scope_id, 1, settings_.slot_bytes, 0};
        }
        void *function = find_entry(superkernel.entry, settings_);

        // Disabling comes first, so the kernels' blobs are gone when the superkernel is set.
        std::vector<bool> is_kept = find_kept(group);
        for (size_t seq = group.host + 1; seq < group.end; ++seq) {
            if (!is_kept[seq - group.host]) disable(seq);
        }
        set_superkernel(group.host, superkernel, function);
        for (const auto &[stream, guest] : group.guests) rewrite_guest(guest);
    }

    // Which tasks, counted from the host, become a guest's signals.
    static std::vector<bool> find_kept(const Group &group) {
        std::vector<bool> is_kept(group.end - group.host);
        for (const auto &[stream, guest] : group.guests) {
            if (guest.announces) is_kept[guest.tasks.front() - group.host] = true;
            if (!guest.awaits) continue;
            is_kept[guest.tasks.end()[-2] - group.host] = true;
            is_kept[guest.tasks.back() - group.host] = true;
        }
        return is_kept;
    }

    void rewrite_guest(const Guest &guest) {
        if (guest.announces) set_write(guest.tasks.front(), flags_.arrived(guest), 1);
        if (!guest.awaits) return;
        set_wait(guest.tasks.end()[-2], flags_.released(guest));
        set_write(guest.tasks.back(), flags_.released(guest), 0);
    }

    void rewrite_unfused(size_t seq) {
        const Task &task = graph_[seq];
        if (task.is_marker() || flags_.inner.count(task.event) > 0) return disable(seq);
        uint64_t *flag = flags_.crossing(task.event);
        if (!flag) return;
        if (task.role == Role::Wait) return set_wait(seq, flag);
        set_write(seq, flag, task.role == Role::Record ? 1 : 0);
    }

    void set_superkernel(size_t seq, const Superkernel &superkernel, void *function) {
        Bytes args = write_args(superkernel, settings_.core_slots, settings_.damage);
        Bytes sound;
        if (settings_.damage != Damage::None) {
            sound = write_args(superkernel, settings_.core_slots, Damage::None);
        }
        check(standin_announce_args(graph_[seq].handle, args.data(), args.size(), sound.data(),
                                    sound.size()));
        const Bytes shapes = merge_shapes(superkernel);

        standin_task_params params{};
        params.type = STANDIN_TASK_KERNEL;
        params.shapes = shapes.data();
        params.shapes_size = shapes.size();
        params.as.kernel.function = function;
        params.as.kernel.args = args.data();
        params.as.kernel.is_host_args = 1;
        params.as.kernel.args_size = args.size();
        params.as.kernel.blocks = superkernel.entry.blocks;
        set(seq, params);
    }

    void set_write(size_t seq, uint64_t *flag, uint64_t value) {
        standin_task_params params{};
        params.type = STANDIN_TASK_VALUE_WRITE;
        params.as.value = {flag, value, 0};
        set(seq, params);
    }

    void set_wait(size_t seq, uint64_t *flag) {
        standin_task_params params{};
        params.type = STANDIN_TASK_VALUE_WAIT;
        params.as.value = {flag, 1, EQUAL};
        set(seq, params);
    }

    void set(size_t seq, standin_task_params &params) {
        check(aclmdlRITaskSetParams(graph_[seq].handle, &params));
        note_rewritten(seq);
    }

    void disable(size_t seq) {
        check(aclmdlRITaskDisable(graph_[seq].handle));
        note_rewritten(seq);
    }

    void note_rewritten(size_t seq) {
        rewritten_[seq] = true;
        changed_ = true;
    }

    const Settings settings_ = read_settings();
    const uint16_t model_index_ = next_model_index++;
    void *const model_;
    const Graph graph_;
    const std::vector<Group> groups_;
    Flags flags_;
    void *buffer_ = nullptr;
    std::vector<bool> rewritten_;
    bool changed_ = false;
};

}  // namespace

EXPORTED int aclskOptimize(void *model, void *) try {
    // CANN names the model after this id. Here only the call matters: it comes once, and first.
    uint32_t id = 0;
    check(aclmdlRIGetId(model, &id));
    Optimizer(model).run();
    return 0;
} catch (const Failure &failure) {
    return failure.status;
}
