// Libraries that have only the symbols that `skprof doctor` looks for. A macro chooses which.
#include <stdlib.h>

#ifdef RUNTIME

#define DEFINE(name) int name(void) { return 0; }
DEFINE(aclrtGetDevice)
DEFINE(aclrtGetCurrentContext)
DEFINE(aclrtSetCurrentContext)
DEFINE(aclrtMalloc)
DEFINE(aclrtMemset)
DEFINE(aclrtMemcpy)
const char* aclrtGetSocName(void) { return "Ascend910B1"; }
#ifndef OLD
DEFINE(aclmdlRIGetId)
DEFINE(aclrtBinaryGetFunction)
DEFINE(aclmdlRITaskSetParams)
DEFINE(aclrtGetFunctionName)
#endif

#else

// The compiler is to be read, never loaded.
__attribute__((constructor)) static void refuse_to_load(void) { abort(); }

int aclmdlRIGetId(void);
int aclrtBinaryGetFunction(const char* name);
int aclmdlRITaskSetParams(void);
int skprof_init(void);

int aclskOptimize(void) {
#ifdef LINKED
    skprof_init();
#endif
#ifndef OLD
    aclmdlRIGetId();
#endif
#ifdef NO_ENTRIES
    aclrtBinaryGetFunction("sk_entry_aic");
#else
    aclrtBinaryGetFunction("sk_entry_aic_dump_profiling");
#endif
    return aclmdlRITaskSetParams();
}

#endif
