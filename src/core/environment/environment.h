/* The standard's functions on versions, the host, time and memory. Errors are explained. */
#pragma once

#include "core/info/info.h"

int environment_get_version(int *version, int *subversion);
int environment_get_library_version(char *text, int *length);
int environment_get_processor_name(char *name, int *length);
int environment_get_hw_resource_info(struct info **info);
double environment_wtime(void);
/* Changes what MPI_Wtime returns, and no other clock. Any thread may call. */
void environment_advance_wtime(int64_t nanoseconds);
double environment_wtick(void);
int environment_alloc_mem(MPI_Aint size, struct info *info, void *result);
int environment_free_mem(void *memory);
