/* The common blocks that hold MPI_IN_PLACE, MPI_STATUS_IGNORE and the other arguments that are known by their
 * address.
 *
 * Every Fortran program and library defines these blocks itself, and relies on the loader to bind all to one
 * copy. When Python loads several with RTLD_LOCAL, no copy is in the global scope: this library is bound to
 * the copy of the first, each later one keeps its own, and its MPI_IN_PLACE would be read as a buffer. So the
 * names are put in the global scope, standing for the copy that this library uses. A plugin of their own does
 * that, since making the first library global would also let its other symbols replace those of later ones.
 */
#include "bindings/fortran/convert_arguments.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As well aligned as any compiler option makes a common block. */
_Alignas(64) struct special_addresses exeunt_addresses_;
_Alignas(64) struct special_arguments exeunt_arguments_;

EXPORTED MPI_Fint *MPI_F_STATUS_IGNORE = (MPI_Fint *)&exeunt_addresses_.status_ignore;
EXPORTED MPI_Fint *MPI_F_STATUSES_IGNORE = (MPI_Fint *)&exeunt_addresses_.statuses_ignore;
EXPORTED MPI_F08_status *MPI_F08_STATUS_IGNORE = &exeunt_addresses_.status_ignore;
EXPORTED MPI_F08_status *MPI_F08_STATUSES_IGNORE = &exeunt_addresses_.statuses_ignore;

static bool blocks_are_global(void)
{
    void *global_scope = dlopen(NULL, RTLD_LAZY);
    bool found = dlsym(global_scope, "exeunt_addresses_") != NULL;
    dlclose(global_scope);
    return found;
}

/* The plugin lies beside this library, wherever that has been moved. NULL if it cannot be loaded. */
static void *load_plugin(void)
{
    static const char relative_path[] = "/exeunt/fortran_common_blocks.so";
    char path[PATH_MAX + sizeof relative_path];
    Dl_info library;
    if (!dladdr(relative_path, &library) || !realpath(library.dli_fname, path))
        return NULL;
    memcpy(strrchr(path, '/'), relative_path, sizeof relative_path);
    return dlopen(path, RTLD_NOW | RTLD_GLOBAL);
}

/* The loader holds its lock meanwhile, so no other thread binds a library before the addresses are set. */
__attribute__((constructor)) static void make_blocks_global(void)
{
    if (blocks_are_global())
        return;
    void *plugin = load_plugin();
    void **addresses = plugin ? dlsym(plugin, "exeunt_bound_addresses") : NULL;
    void **arguments = addresses ? dlsym(plugin, "exeunt_bound_arguments") : NULL;
    if (!arguments) {
        const char *reason = dlerror();
        fprintf(stderr,
                "exeunt: MPI_IN_PLACE and its like will work only in the first Fortran library that is "
                "loaded: %s\n",
                reason ? reason : "the path of libmpifort_abi is unknown");
        return;
    }
    *addresses = &exeunt_addresses_;
    *arguments = &exeunt_arguments_;
}
