/* The part of CANN 9.1.0's C interface that skprof calls, declared from its documentation. */
#ifndef SKPROF_CANN_H
#define SKPROF_CANN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* libacl_rt.so. CANN's enums are four bytes; src/lib.rs has the values that we use. */
typedef int aclError;
typedef void *aclrtContext;
typedef void *aclrtStream;
typedef void *aclrtFuncHandle;
typedef void *aclmdlRI;
typedef void *aclmdlRITask;
typedef unsigned aclmdlRITaskType;
/* src/task.rs has its layout. */
typedef struct aclmdlRITaskParams aclmdlRITaskParams;
typedef unsigned aclrtMemcpyKind;
typedef unsigned aclrtMemMallocPolicy;
typedef unsigned aclmdlRICaptureMode;
typedef unsigned aclrtDeviceState;
typedef unsigned aclRegisterCallbackType;
typedef unsigned aclrtDevAttr;

aclError aclrtGetDevice(int32_t *device);
aclError aclrtGetCurrentContext(aclrtContext *context);
aclError aclrtSetCurrentContext(aclrtContext context);
aclError aclrtCreateContext(aclrtContext *context, int32_t device);
aclError aclrtDestroyContext(aclrtContext context);
aclError aclrtGetPrimaryCtxState(int32_t device, uint32_t *flags, int32_t *active);
aclError aclrtMalloc(void **address, size_t size, aclrtMemMallocPolicy policy);
aclError aclrtFree(void *address);
aclError aclrtMemset(void *address, size_t max_count, int32_t value, size_t count);
aclError aclrtMemcpy(void *to, size_t max_count, const void *from, size_t count,
                     aclrtMemcpyKind kind);
aclError aclrtMemcpy2d(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                       size_t height, aclrtMemcpyKind kind);
aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode *mode);
const char *aclrtGetSocName(void);
aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t *value);
aclError aclrtGetLogicDevIdByUserDevId(int32_t user_id, int32_t *logical_id);
aclError aclrtRegDeviceStateCallback(const char *name,
                                     void (*callback)(int32_t device, aclrtDeviceState state,
                                                      void *data),
                                     void *data);
aclError aclFinalizeCallbackRegister(aclRegisterCallbackType type, aclError (*callback)(void *data),
                                     void *data);
aclError aclrtStreamGetId(aclrtStream stream, int32_t *id);
aclError aclrtGetFunctionName(aclrtFuncHandle function, uint32_t size, char *name);
aclError aclmdlRIGetStreams(aclmdlRI model, aclrtStream *streams, uint32_t *count);
aclError aclmdlRIGetTasksByStream(aclrtStream stream, aclmdlRITask *tasks, uint32_t *count);
aclError aclmdlRITaskGetType(aclmdlRITask task, aclmdlRITaskType *type);
aclError aclmdlRITaskGetSeqId(aclmdlRITask task, uint32_t *id);
aclError aclmdlRITaskGetParams(aclmdlRITask task, aclmdlRITaskParams *params);

/* libascend_hal.so */
unsigned halGetDeviceInfo(uint32_t logical_id, int32_t module, int32_t info, int64_t *value);

/* libprofapi.so */
struct MsprofCommandHandleParams {
    uint32_t pathLen;
    uint32_t storageLimit;
    uint32_t profDataLen;
    char path[1024];
    char profData[4096];
};

struct MsprofCommandHandle {
    uint64_t profSwitch;
    uint64_t profSwitchHi;
    uint32_t devNums;
    uint32_t devIdList[64];
    uint32_t modelId;
    uint32_t type;
    uint32_t cacheFlag;
    struct MsprofCommandHandleParams params;
};

int32_t MsprofRegisterCallback(uint32_t module,
                               int32_t (*callback)(uint32_t type, void *data, uint32_t len));
char *MsprofGetPath(void);
uint64_t MsprofStr2Id(const char *text, size_t len);
char *MsprofId2Str(uint64_t id);

#ifdef __cplusplus
}
#endif

#endif /* SKPROF_CANN_H */
