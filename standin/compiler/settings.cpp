#include "settings.h"

#include <cstdio>
#include <cstdlib>

#include "acl.h"

namespace {

std::string variable(const char *name, const char *fallback) {
    const char *value = std::getenv(name);
    return value ? value : fallback;
}

Damage damage_named(const std::string &name) {
    if (name.empty()) return Damage::None;
    if (name == "total-size") return Damage::TotalSize;
    if (name == "dfx-offset") return Damage::DfxOffset;
    if (name == "queue-outside") return Damage::QueueOutside;
    if (name == "small-tasks") return Damage::SmallTasks;
    if (name == "too-short") return Damage::TooShort;
    std::fprintf(stderr, "stand-in compiler: no damage is called %s\n", name.c_str());
    throw Failure{BAD_PARAMETER};
}

uint32_t slot_bytes_of(const std::string &kib_text) {
    char *end = nullptr;
    const long kib = std::strtol(kib_text.c_str(), &end, 10);
    if (*end != '\0' || kib < 1 || kib > 5120) return 0;
    return static_cast<uint32_t>((kib + 63) / 64 * 64 * 1024);
}

}  // namespace

Settings read_settings() {
    const std::string soc = aclrtGetSocName();
    const bool is_2201 = soc.find("910") != std::string::npos;
    const std::string profiling = variable("ASCEND_PROF_SK_ON", "0");

    Settings settings;
    settings.arch = is_2201 ? "dav_2201" : "dav_3510";
    settings.core_slots = is_2201 ? 75 : 108;
    settings.early_start = variable("STANDIN_EARLY_START", "") == "1";
    settings.constant_entries = variable("SK_CONSTANT", "") == "1";
    // As in CANN, an invalid size still selects the recording entries.
    settings.recording_entries = profiling != "0";
    settings.slot_bytes = slot_bytes_of(profiling);
    settings.damage = damage_named(variable("STANDIN_DAMAGE_ARGS", ""));
    return settings;
}
