#include "markers.h"

#include <cstring>
#include <initializer_list>

#include "acl.h"
#include "settings.h"

namespace {

struct Markers {
    void *begin;
    void *end;
    void *placeholder;
};

void *make_marker(const char *prefix) {
    const std::string name = prefix + read_settings().arch;
    void *function = nullptr;
    check(standin_make_kernel(name.c_str(), STANDIN_VECTOR, 0, &function));
    return function;
}

int launch(std::initializer_list<void *Markers::*> kernels, const char *name, void *stream) try {
    static const Markers markers{make_marker(BEGIN_MARKER), make_marker(END_MARKER),
                                 make_marker(PLACEHOLDER)};
    if (!name) name = UNFUSED_SCOPE;
    if (*name == '\0' || std::strlen(name) >= SCOPE_NAME_BYTES) return BAD_PARAMETER;
    char args[SCOPE_NAME_BYTES] = {};
    std::strcpy(args, name);
    for (const auto kernel : kernels) {
        check(aclrtLaunchKernelWithHostArgs(markers.*kernel, 1, stream, nullptr, args, sizeof args,
                                            nullptr, 0));
    }
    return 0;
} catch (const Failure &failure) {
    return failure.status;
}

}  // namespace

EXPORTED int aclskScopeBegin(const char *name, void *stream) {
    return launch({&Markers::begin, &Markers::placeholder, &Markers::placeholder}, name, stream);
}

EXPORTED int aclskScopeEnd(const char *name, void *stream) {
    return launch({&Markers::placeholder, &Markers::placeholder, &Markers::end}, name, stream);
}
