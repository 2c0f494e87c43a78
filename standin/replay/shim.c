/* Built as libascendsk.so, it makes the compiler's calls on behalf of replay.py, so that they come
 * from a library of that name and through ordinary imports. */
#include <standin.h>

/* Each status passes through a volatile, since a tail call would take this library's return
 * address off the stack. */

int replay_get_id(void *model, uint32_t *id) {
    volatile int status = aclmdlRIGetId(model, id);
    return status;
}

int replay_get_function(void *binary, const char *name, void **function) {
    volatile int status = aclrtBinaryGetFunction(binary, name, function);
    return status;
}

int replay_set_params(void *task, struct standin_task_params *params) {
    volatile int status = aclmdlRITaskSetParams(task, params);
    return status;
}

int replay_disable(void *task) {
    volatile int status = aclmdlRITaskDisable(task);
    return status;
}

int replay_update(void *model) {
    volatile int status = aclmdlRIUpdate(model);
    return status;
}
