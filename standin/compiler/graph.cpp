#include "graph.h"

#include "markers.h"

namespace {

constexpr unsigned DEVICE_TO_HOST = 2;

std::vector<void *> streams_of(void *model) {
    uint32_t count = 0;
    check(SPARED(aclmdlRIGetStreams, model, nullptr, &count));
    std::vector<void *> streams(count);
    check(SPARED(aclmdlRIGetStreams, model, streams.data(), &count));
    return streams;
}

std::vector<void *> tasks_of(void *stream) {
    uint32_t count = 0;
    check(SPARED(aclmdlRIGetTasksByStream, stream, nullptr, &count));
    std::vector<void *> tasks(count);
    check(SPARED(aclmdlRIGetTasksByStream, stream, tasks.data(), &count));
    return tasks;
}

Kernel read_kernel(const standin_task_params &params) {
    Kernel kernel;
    kernel.function = params.as.kernel.function;
    kernel.blocks = params.as.kernel.blocks;
    kernel.args = params.as.kernel.args;
    kernel.args_size = params.as.kernel.args_size;
    const auto *shapes = static_cast<const uint8_t *>(params.shapes);
    kernel.shapes.assign(shapes, shapes + params.shapes_size);
    check(aclrtFunctionGetBinary(kernel.function, &kernel.binary));
    check(standin_describe_kernel(kernel.function, &kernel.type, &kernel.code));
    return kernel;
}

Role role_of(const Kernel &kernel) {
    char text[256];
    check(SPARED(aclrtGetFunctionName, kernel.function, sizeof text, text));
    const std::string name = text;
    if (name.rfind(BEGIN_MARKER, 0) == 0) return Role::ScopeBegin;
    if (name.rfind(END_MARKER, 0) == 0) return Role::ScopeEnd;
    if (name.rfind(PLACEHOLDER, 0) == 0) return Role::Placeholder;
    return kernel.type == STANDIN_UNFUSIBLE ? Role::Unfusible : Role::Kernel;
}

std::string scope_of(const Kernel &marker) {
    const RelaxedCapture relaxed;
    char name[SCOPE_NAME_BYTES + 1] = {};
    check(SPARED(aclrtMemcpy, name, sizeof name, marker.args, SCOPE_NAME_BYTES, DEVICE_TO_HOST));
    return name;
}

Task read_task(void *handle) {
    Task task;
    task.handle = handle;
    uint32_t type = 0;
    check(SPARED(aclmdlRITaskGetType, handle, &type));
    if (type == STANDIN_TASK_DEFAULT || type > STANDIN_TASK_EVENT_RESET) return task;

    standin_task_params params{};
    check(SPARED(aclmdlRITaskGetParams, handle, &params));
    if (type == STANDIN_TASK_KERNEL) {
        task.kernel = read_kernel(params);
        task.role = role_of(task.kernel);
        if (task.is_marker() && task.role != Role::Placeholder) task.scope = scope_of(task.kernel);
        return task;
    }
    task.event = params.as.event;
    if (type == STANDIN_TASK_EVENT_RECORD) task.role = Role::Record;
    if (type == STANDIN_TASK_EVENT_WAIT) task.role = Role::Wait;
    if (type == STANDIN_TASK_EVENT_RESET) task.role = Role::Reset;
    return task;
}

}  // namespace

Graph read_graph(void *model) {
    Graph graph;
    const std::vector<void *> streams = streams_of(model);
    for (size_t stream = 0; stream < streams.size(); ++stream) {
        const std::vector<void *> handles = tasks_of(streams[stream]);
        for (void *handle : handles) {
            uint32_t seq = 0;
            check(SPARED(aclmdlRITaskGetSeqId, handle, &seq));
            if (seq >= graph.size()) graph.resize(seq + 1);
            Task &task = graph[seq] = read_task(handle);
            task.stream = stream;
            task.first_of_stream = handle == handles.front();
            task.last_of_stream = handle == handles.back();
        }
    }
    return graph;
}
