/* What an application calls in the stand-in libacl_rt.so and libprofapi.so.
 *
 * The ACL functions have CANN's signatures. The rest steer the simulation. Device memory is host
 * memory, so a test kernel can store to it. STANDIN_SOC names the chip (default Ascend910B2).
 * A process that breaks a rule of the runtime exits with status 70 and says which. */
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
