/* Makes the preload panic from outside: Rust's standard library panics if a clock cannot be read.
 * Of the preload's readings on the main thread, the one numbered $FAILING_READING fails. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int is_in_preload(void *address) {
    Dl_info info;
    return dladdr(address, &info) && strstr(info.dli_fname, "libskprof_preload");
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    static int readings;
    const int counts = clock == CLOCK_MONOTONIC && syscall(SYS_gettid) == getpid() &&
                       is_in_preload(__builtin_return_address(0));
    if (counts && ++readings == atoi(getenv("FAILING_READING"))) {
        errno = EINVAL;
        return -1;
    }
    return (int)syscall(SYS_clock_gettime, clock, now);
}
