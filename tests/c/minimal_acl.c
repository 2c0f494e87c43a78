/* A runtime with only the functions that skprof cannot do without, and one device that is always
 * current. It is built as libascendcl.so, the older name. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int aclrtGetDevice(int32_t *device) { return *device = 0; }

int aclrtGetCurrentContext(void **context) { return (*context = context) == NULL; }

int aclrtSetCurrentContext(void *context) { return context == NULL; }

int aclrtMalloc(void **address, size_t size, unsigned policy) {
    (void)policy;
    return (*address = malloc(size)) == NULL;
}

int aclrtMemset(void *address, size_t max_count, int32_t value, size_t count) {
    return count > max_count || !memset(address, value, count);
}

int aclrtMemcpy(void *to, size_t max_count, const void *from, size_t count, unsigned kind) {
    (void)kind;
    return count > max_count || !memcpy(to, from, count);
}
