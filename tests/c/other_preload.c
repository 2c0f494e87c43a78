/* Another tool's preload. Each macro makes it stand in front of one function. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <skprof.h>
#include <standin.h>
#include <stdio.h>
#include <string.h>

#define FIND_NEXT(function, name) (*(void **)&(function) = dlsym(RTLD_NEXT, name))

#ifdef SYNCHRONIZE
int aclrtSynchronizeDevice(void) {
    int (*next)(void);
    FIND_NEXT(next, "aclrtSynchronizeDevice");
    fputs("the other preload was called\n", stderr);
    return next();
}
#endif

#ifdef GET_ID
/* Ahead of skprof, it hides who the caller is. */
int aclmdlRIGetId(void *model, uint32_t *id) {
    int (*next)(void *, uint32_t *);
    volatile int status;
    FIND_NEXT(next, "aclmdlRIGetId");
    status = next(model, id);
    return status;
}
#endif

#ifdef REGISTER
/* Ahead of skprof, it does what a compiler that links skprof does just before this call. */
int aclmdlRITaskSetParams(void *task, struct standin_task_params *params) {
    int (*next)(void *, struct standin_task_params *);
    FIND_NEXT(next, "aclmdlRITaskSetParams");
    if (params->type == STANDIN_TASK_KERNEL) {
        char *args = params->as.kernel.args;
        uint64_t identity;
        memcpy(&identity, args + 32, sizeof identity);
        skprof_init();
        skprof_register_superkernel("48_1", (uint16_t)(identity >> 16), "linked", NULL, 0, args,
                                    params->as.kernel.args_size);
        /* The stand-in runtime insists on the word that the stand-in compiler wrote. */
        memcpy(args + 32, &identity, sizeof identity);
    }
    return next(task, params);
}
#endif
