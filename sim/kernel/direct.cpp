// The kernel header as it ships, storing straight to memory.
#define SKPROF_FN static inline
#include "skprof_kernel.h"

extern "C" void sim_record_direct(const skprof::Config *config, uint32_t core, uint32_t node,
                                  uint8_t block, uint8_t blocks, uint64_t start, uint64_t end) {
    skprof::record(*config, core, node, block, blocks, start, end);
}
