// The ACL functions that skprof calls, over CUDA. Built as libacl_rt.so.
//
// Like ACL's, these copies are synchronous for the caller and race with running kernels: they go
// through a stream of their own, into plain host memory.
#include <cuda_runtime.h>

#include <cstdint>

namespace {

cudaStream_t stream() {
    thread_local cudaStream_t own = nullptr;
    if (!own) cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
    return own;
}

int finish(cudaError_t queued) { return queued ? queued : cudaStreamSynchronize(stream()); }

cudaMemcpyKind direction(unsigned kind) { return kind == 1 ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost; }

}  // namespace

extern "C" {

// It has a counter of 1 GHz, as the GPU does, and 108 slots, one for each thread block.
const char *aclrtGetSocName() { return "Ascend950_over_CUDA"; }

int aclrtGetDevice(int32_t *device) { return cudaGetDevice(device); }

// A context is a device number plus one.
int aclrtGetCurrentContext(intptr_t *context) {
    int device = 0;
    const int status = cudaGetDevice(&device);
    *context = device + 1;
    return status;
}

int aclrtSetCurrentContext(intptr_t context) { return cudaSetDevice(static_cast<int>(context - 1)); }

int aclrtMalloc(void **address, size_t size, unsigned) { return cudaMalloc(address, size); }

int aclrtFree(void *address) { return cudaFree(address); }

int aclrtMemset(void *address, size_t, int32_t value, size_t count) {
    return finish(cudaMemsetAsync(address, value, count, stream()));
}

int aclrtMemcpy(void *to, size_t, const void *from, size_t count, unsigned kind) {
    return finish(cudaMemcpyAsync(to, from, count, direction(kind), stream()));
}

int aclrtMemcpy2d(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                  size_t height, unsigned kind) {
    return finish(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, direction(kind), stream()));
}

}  // extern "C"
