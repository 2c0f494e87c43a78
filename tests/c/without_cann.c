/* Finds a function in the global scope, as torch_npu does, in a process that has no CANN. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

int main(void) {
    int (*get_id)(void *, uint32_t *);
    uint32_t id;
    int status;
    *(void **)&get_id = dlsym(RTLD_DEFAULT, "aclmdlRIGetId");
    status = get_id(NULL, &id);
    printf("%d, %s\n", status, dlerror() ? "an error is pending" : "no error is pending");
    return 0;
}
