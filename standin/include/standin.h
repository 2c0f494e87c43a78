/* What an application calls in the stand-in libacl_rt.so, libprofapi.so and libascendsk.so.
 *
 * The ACL functions have CANN's signatures. The rest steer the simulation. Device memory is host
 * memory, so a test kernel can store to it. A process that breaks a rule of the runtime exits with
 * status 70 and says which.
 *
 * Work is done inside the call that submits it, but timed as a device would run it, and
 * synchronising waits for that time. Timeouts never expire.
 *
 * The runtime reads:
 *   STANDIN_SOC=name              The chip (default Ascend910B2).
 *   STANDIN_FAIL=name,name        These functions fail, except after standin_spare_next. Any of
 *                                 aclmdlRIDestroyRegisterCallback, aclmdlRIGetStreams,
 *                                 aclmdlRIGetTasksByStream, aclmdlRITaskGetParams,
 *                                 aclmdlRITaskGetSeqId, aclmdlRITaskGetType, aclrtGetFunctionName,
 *                                 aclrtMalloc, aclrtMemcpy, aclrtMemcpy2d, aclrtMemset and
 *                                 aclrtStreamGetId.
 *   STANDIN_NO_RECORDING_ENTRY=1  The entry binary has no _dump_profiling names.
 *   SKPROF_BUFFER=ring            Recording entries behave as if built with skprof_kernel.h.
 *
 * The compiler reads:
 *   STANDIN_EARLY_START=1         Kernels do their own waiting, under _early_start entries.
 *   SK_CONSTANT=1                 Each superkernel gets an sk_constant_entry_<n>, with no twin.
 *   ASCEND_PROF_SK_ON=KiB         It picks recording entries and gives them a buffer of its own.
 *   STANDIN_DAMAGE_ARGS=kind      It writes args that a reader must refuse, and that still run:
 *                                 total-size, dfx-offset, queue-outside, small-tasks or too-short.
 */
#ifndef SKPROF_STANDIN_H
#define SKPROF_STANDIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

int aclInit(const char *config_path);
int aclFinalize(void);
int aclrtSetDevice(int32_t device);
int aclrtResetDevice(int32_t device);
int aclrtResetDeviceForce(int32_t device);
int aclrtCreateContext(void **context, int32_t device);
int aclrtDestroyContext(void *context);
int aclrtSetCurrentContext(void *context);
int aclrtGetCurrentContext(void **context);
int aclrtGetPrimaryCtxState(int32_t device, uint32_t *flags, int32_t *active);
uint64_t MsprofStr2Id(const char *text, size_t len);

/* Memory. Kinds of copy: 1 to the device, 2 to the host, and on a stream also 3 within a device. */
const char *aclrtGetSocName(void);
int aclrtMalloc(void **address, size_t size, unsigned policy);
int aclrtFree(void *address);
int aclrtMemset(void *address, size_t max_count, int32_t value, size_t count);
int aclrtMemcpy(void *to, size_t max_count, const void *from, size_t count, unsigned kind);
int aclrtMemcpyAsync(void *to, size_t max_count, const void *from, size_t count, unsigned kind,
                     void *stream);
int aclrtMemcpyAsyncWithCondition(void *to, size_t max_count, const void *from, size_t count,
                                  unsigned kind, void *stream);

/* Streams and events. A stream that waits for a captured event joins that capture. */
int aclrtCreateStream(void **stream);
int aclrtDestroyStream(void *stream);
int aclrtStreamGetId(void *stream, int32_t *id);
int aclrtCreateEvent(void **event);
int aclrtDestroyEvent(void *event);
int aclrtRecordEvent(void *event, void *stream);
int aclrtStreamWaitEvent(void *stream, void *event);
int aclrtResetEvent(void *event, void *stream);
int aclrtSynchronizeStream(void *stream);
int aclrtSynchronizeStreamWithTimeout(void *stream, int32_t timeout_ms);
int aclrtSynchronizeDevice(void);
int aclrtSynchronizeDeviceWithTimeout(int32_t timeout_ms);
int aclrtSynchronizeEvent(void *event);
int aclrtSynchronizeEventWithTimeout(void *event, int32_t timeout_ms);

/* Every simulated kernel stores a hash of its name, *left, *right and constant in *result. */
struct standin_kernel_args {
    const uint64_t *left;
    const uint64_t *right;
    uint64_t *result;
    uint64_t constant;
};

/* Kernels. Configs are ignored and placeholders refused. An args handle is the host address of a
 * standin_kernel_args, and an args array points to each of its four members. */
int aclrtBinaryGetFunction(void *binary, const char *name, void **function);
int aclrtFunctionGetBinary(void *function, void **binary);
int aclrtGetFunctionName(void *function, uint32_t room, char *name);
int aclrtLaunchKernel(void *function, uint32_t blocks, const void *device_args, size_t size,
                      void *stream);
int aclrtLaunchKernelV2(void *function, uint32_t blocks, const void *device_args, size_t size,
                        void *config, void *stream);
int aclrtLaunchKernelWithConfig(void *function, uint32_t blocks, void *stream, void *config,
                                void *args_handle, void *reserved);
int aclrtLaunchKernelWithHostArgs(void *function, uint32_t blocks, void *stream, void *config,
                                  void *args, size_t size, void *placeholders,
                                  size_t placeholder_count);
int aclrtLaunchKernelWithArgsArray(void *function, uint32_t blocks, void *stream, void *config,
                                   void **args);

enum standin_task_type {
    STANDIN_TASK_DEFAULT = 0,
    STANDIN_TASK_KERNEL = 1,
    STANDIN_TASK_EVENT_RECORD = 2,
    STANDIN_TASK_EVENT_WAIT = 3,
    STANDIN_TASK_EVENT_RESET = 4,
    STANDIN_TASK_VALUE_WRITE = 5,
    STANDIN_TASK_VALUE_WAIT = 6
};

/* CANN's aclmdlRITaskParams: 200 bytes, with the union at 72. */
struct standin_task_params {
    uint32_t type;
    uint32_t reserved[3];
    void *group;
    const void *shapes;
    size_t shapes_size;
    uint64_t reserved_too[4];
    union {
        uint64_t words[16];
        struct {
            void *function;
            void *config;
            void *args;
            uint32_t is_host_args;
            size_t args_size;
            uint32_t blocks;
        } kernel;
        void *event;
        struct {
            void *address;
            uint64_t value;
            uint32_t comparison;
        } value;
    } as;
};

/* Models. Only a capture in the global mode (0) makes its device's synchronous copies fail. */
int aclmdlRICaptureBegin(void *stream, unsigned mode);
int aclmdlRICaptureEnd(void *stream, void **model);
int aclmdlRICaptureThreadExchangeMode(unsigned *mode);
int aclmdlRIExecute(void *model, int32_t timeout_ms);
int aclmdlRIExecuteAsync(void *model, void *stream);
int aclmdlRIDestroy(void *model);
int aclmdlRIDestroyRegisterCallback(void *model, void (*callback)(void *data), void *data);
int aclmdlRIGetId(void *model, uint32_t *id);
int aclmdlRIGetStreams(void *model, void **streams, uint32_t *count);
int aclmdlRIGetTasksByStream(void *stream, void **tasks, uint32_t *count);
int aclmdlRITaskGetType(void *task, uint32_t *type);
int aclmdlRITaskGetSeqId(void *task, uint32_t *seq);
int aclmdlRITaskGetParams(void *task, struct standin_task_params *params);
int aclmdlRITaskSetParams(void *task, struct standin_task_params *params);
int aclmdlRITaskDisable(void *task);
int aclmdlRIUpdate(void *model);

/* libascendsk.so. Options are ignored. A scope with a null name is not fused. */
int aclskOptimize(void *model, void *options);
int aclskScopeBegin(const char *name, void *stream);
int aclskScopeEnd(const char *name, void *stream);

enum standin_kernel_type {
    STANDIN_CUBE = 1,
    STANDIN_VECTOR = 2,
    STANDIN_MIX_1_1 = 5,
    STANDIN_MIX_1_2 = 6,
    STANDIN_UNFUSIBLE = 255
};

/* Makes an application's kernel. One with no duration computes nothing, and takes any args. */
int standin_make_kernel(const char *name, uint8_t type, uint64_t duration_ns, void **function);
/* Gives a shape blob to the task that was last captured from a stream. */
int standin_set_last_shapes(void *stream, const void *blob, size_t size);
/* STANDIN_FAIL spares this thread's next call of that function. */
void standin_spare_next(const char *function);

/* For the compiler: a kernel's type and the device address of its code. */
int standin_describe_kernel(void *function, uint8_t *type, uint64_t *code);
/* The binary with every sk_entry_ name. */
void *standin_entry_binary(void);
/* A binary of one entry that never records. The layout is aic, aiv, mix11 or mix12. */
int standin_make_constant_entry(const char *name, const char *layout, void **binary);
/* The args that the next aclmdlRITaskSetParams of this task should bring. Any change breaks a
 * rule, except filling in the zero config of undamaged args. With damaged args the caller also
 * gives sound ones, which run in their place. */
int standin_announce_args(void *task, const void *written, size_t size, const void *sound,
                          size_t sound_size);

/* Dictates a model with given ids, handles and addresses. It can be read and rewritten, not run.
 * For a kernel, the name is that of the handle in params, and args is what its address holds. */
int standin_script_model(uint32_t id, void **model);
int standin_script_stream(void *model, int32_t id, void **stream);
int standin_script_task(void *model, void *stream, uint32_t seq,
                        const struct standin_task_params *params, const char *function_name,
                        const void *args, void **task);

/* The identity word on the device and the entry's name of a model's superkernel, counted in the
 * order in which they were set. Fails past the last. */
int standin_get_superkernel(void *model, size_t index, uint64_t *identity, char *entry,
                            size_t room);
/* The records that replays on a device have tried to log, dropped ones included. */
uint64_t standin_attempted_records(int32_t device);
/* While it is on, the times of superkernels are kept, as a profiler would have them. They are taken
 * oldest first, which fails when none is left. */
struct standin_timed_launch {
    uint64_t identity;
    uint64_t start_ns;
    uint64_t end_ns;
};
int standin_time_launches(int is_on);
int standin_take_timed_launch(struct standin_timed_launch *launch);
/* Exits now if a rule has been broken. For a process that will end without its exit handlers. */
void standin_check_rules(void);

/* Failed tasks. Each module has one callback, and aclrtSetExceptionInfoCallback has one in all. */
int rtRegTaskFailCallbackByModule(const char *module, void (*callback)(void *info));
int aclrtSetExceptionInfoCallback(void (*callback)(void *info));
/* Runs them on this thread, for task 7 of stream 12. The args, on the device, may be null, and the
 * faulty core negative. */
void standin_fail_task(int32_t device, uint32_t code, void *args, uint32_t args_size, int32_t core);

/* Begins or ends a graph capture in the global mode. */
void standin_set_capturing(int capturing);
/* Of every thousand copies, so many fail, and so many take delay_us longer. */
void standin_set_faults(uint32_t fail_per_mille, uint32_t delay_per_mille, uint64_t delay_us,
                        uint64_t seed);
/* What aclrtMalloc has given on a device and is not yet freed. */
uint64_t standin_allocated_bytes(int32_t device);

/* As aclprofWarmup: makes <path>/device_<logical id>/ and sends INIT and START. The start that
 * follows sends nothing, and only writes start_info.<logical id> in that folder. */
void standin_profiler_warm_up(const char *path, const int32_t *devices, size_t device_count);
/* As aclprofStart, aclprofStop and aclprofFinalize. The path is what MsprofGetPath then gives. */
void standin_profiler_start(const char *path, const int32_t *devices, size_t device_count);
void standin_profiler_stop(void);
void standin_profiler_finalize(void);
/* Subscribes to a model on a device, or unsubscribes. */
void standin_profiler_subscribe(int32_t device, int subscribe);
/* Waits for the replay that a late MsprofRegisterCallback starts on a thread of its own. */
void standin_profiler_await_replay(void);

#ifdef __cplusplus
}
#endif

#endif /* SKPROF_STANDIN_H */
