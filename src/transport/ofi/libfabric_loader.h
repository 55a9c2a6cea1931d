/* Loads libfabric, once, when a job first needs it: loading it takes longer than all the rest of MPI_Init.
 * It stays loaded. Calls come from one thread at a time. */
#pragma once

#include "base/compiler.h" /* before libfabric defines container_of in its own way */

#include <rdma/fabric.h>
#include <stdbool.h>

/* The functions that libfabric exports; its headers reach all others through tables of operations. */
struct libfabric_functions {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
    __typeof__(fi_version) *version;
};
extern struct libfabric_functions libfabric;

/* Runs `start` with libfabric loaded, then undoes what that did to the application's environment and signal
 * handlers, and keeps the new descriptors from its children. False, with the reason in `problem`, if either
 * fails. */
bool libfabric_loader_run(bool (*start)(void *argument, char *problem), void *argument, char *problem);
/* For what is opened later: runs `open`, and keeps the new descriptors from the application's children. */
void libfabric_loader_seal_descriptors(void (*open)(void *argument), void *argument);
