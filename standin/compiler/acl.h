// How the stand-in compiler calls the runtime.
#pragma once

#include <standin.h>

#include <cstdint>
#include <vector>

#define EXPORTED extern "C" __attribute__((visibility("default")))

// Calls a function that STANDIN_FAIL can name. Those faults are meant for a profiler alone.
#define SPARED(function, ...) (standin_spare_next(#function), function(__VA_ARGS__))

using Bytes = std::vector<uint8_t>;

constexpr int BAD_PARAMETER = 107000;
constexpr int UNSUPPORTED = 207000;

// Thrown inside the compiler, and returned as a status by its exports.
struct Failure {
    int status;
};

inline void check(int status) {
    if (status != 0) throw Failure{status};
}

// Lets this thread copy while another thread captures a graph.
class RelaxedCapture {
public:
    RelaxedCapture() { check(aclmdlRICaptureThreadExchangeMode(&mode_)); }
    ~RelaxedCapture() { aclmdlRICaptureThreadExchangeMode(&mode_); }
    RelaxedCapture(const RelaxedCapture &) = delete;
    RelaxedCapture &operator=(const RelaxedCapture &) = delete;

private:
    unsigned mode_ = 2;
};
