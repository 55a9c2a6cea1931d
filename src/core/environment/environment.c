#include "core/environment/environment.h"

#include "base/clock.h"
#include "base/resource_limit.h"
#include "core/constructor/hardware_locality.h"
#include "core/pmi/launch_info.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int environment_get_version(int *version, int *subversion)
{
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
    return MPI_SUCCESS;
}

int environment_get_library_version(char *text, int *length)
{
    *length = snprintf(text, MPI_MAX_LIBRARY_VERSION_STRING, "Exeunt %s (MPI %d.%d, standard ABI %d.%d)",
                       EXEUNT_VERSION, MPI_VERSION, MPI_SUBVERSION, MPI_ABI_VERSION, MPI_ABI_SUBVERSION);
    return MPI_SUCCESS;
}

int environment_get_processor_name(char *name, int *length)
{
    *length = snprintf(name, MPI_MAX_PROCESSOR_NAME, "%s", launch_info->host_name);
    return MPI_SUCCESS;
}

int environment_get_hw_resource_info(struct info **info)
{
    static const char *const types[] = {"hwloc://Machine", "hwloc://Package", "hwloc://NUMANode",
                                        "hwloc://L3Cache", "hwloc://Core",    "hwloc://PU"};
    *info = info_new();
    for (size_t i = 0; i < array_length(types); i++)
        info_put(*info, types[i], hardware_locate(types[i]) >= 0 ? "true" : "false");
    return MPI_SUCCESS;
}

static _Atomic int64_t wtime_offset;

void environment_advance_wtime(int64_t nanoseconds)
{
    wtime_offset += nanoseconds;
}

double environment_wtime(void)
{
    return (double)(clock_now() + wtime_offset) * 1e-9;
}

double environment_wtick(void)
{
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC, &resolution);
    return (double)resolution.tv_sec + (double)resolution.tv_nsec * 1e-9;
}

int environment_alloc_mem(MPI_Aint size, struct info *info, void *result)
{
    enum { CACHE_LINE = 64 };
    long long alignment = info_find_integer(info, "mpi_minimum_memory_alignment", CACHE_LINE);
    void *memory = NULL;
    if (size < 0)
        return error_detail(MPI_ERR_SIZE, "size is %lld, but must not be negative", (long long)size);
    bool is_valid = alignment >= CACHE_LINE && (alignment & (alignment - 1)) == 0; /* a power of two */
    if (!is_valid)
        alignment = CACHE_LINE;
    if (posix_memalign(&memory, (size_t)alignment, (size_t)size) != 0)
        return error_detail(MPI_ERR_NO_MEM, "cannot allocate %lld bytes: %s", (long long)size,
                            limit_explain(ENOMEM, LIMIT_MEMORY, (uint64_t)size).text);
    memcpy(result, &memory, sizeof memory);
    return MPI_SUCCESS;
}

int environment_free_mem(void *memory)
{
    free(memory);
    return MPI_SUCCESS;
}
