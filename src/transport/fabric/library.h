/* Loads libfabric, once, when a job first needs it: loading it takes longer than all the rest of MPI_Init.
 * It stays loaded. Calls come from one thread at a time. */
#pragma once

#include <rdma/fabric.h>

/* The functions that libfabric exports; its headers reach all others through tables of operations. */
struct fabric_library {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
};

/* NULL, with the reason in `problem`, when libfabric cannot be loaded. */
const struct fabric_library *fabric_library_load(char *problem);
