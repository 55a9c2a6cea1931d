#include "core/pmi/pmix_loader.h"

#include "core/runtime/error_detail.h"

#include <dlfcn.h>
#include <mpi.h>

struct pmix_functions libpmix;

int libpmix_load(void)
{
    /* Global, since in some builds its plug-ins expect to find its symbols. */
    void *handle = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
    bool is_loaded = handle != NULL;
#define LOOK_UP(name) is_loaded = is_loaded && (libpmix.name = dlsym(handle, "PMIx_" #name)) != NULL;
    PMIX_FUNCTIONS(LOOK_UP)
#undef LOOK_UP
    return is_loaded ? MPI_SUCCESS : error_detail(MPI_ERR_OTHER, "cannot load PMIx: %s", dlerror());
}
