// The kernel header with every access routed through the simulator's cache model.
#include <stdint.h>

struct Bus {
    void *cache;
    uint64_t (*load)(void *cache, uint64_t address, uint32_t bytes);
    void (*store)(void *cache, uint64_t address, uint32_t bytes, uint64_t value);
};
static __thread const Bus *bus;

#define SKPROF_FN static inline
#define SKPROF_LOAD(type, address) static_cast<type>(bus->load(bus->cache, address, sizeof(type)))
#define SKPROF_STORE(type, address, value) bus->store(bus->cache, address, sizeof(type), value)
#include "skprof_kernel.h"

extern "C" void sim_record_cached(const Bus *through, const skprof::Config *config, uint32_t core,
                                  uint32_t node, uint8_t block, uint8_t blocks, uint64_t start,
                                  uint64_t end) {
    bus = through;
    skprof::record(*config, core, node, block, blocks, start, end);
    bus = nullptr;
}
