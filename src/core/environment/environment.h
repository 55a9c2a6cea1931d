/* The standard's functions on versions, the host, time and memory. Errors are explained. */
#pragma once

#include "core/info/info.h"

int environment_get_version(int *version, int *subversion);
int environment_describe_library(char *text, int *length);
int environment_get_host(char *name, int *length);
int environment_describe_hardware(struct info **info);
double environment_time(void);
double environment_tick(void);
int environment_allocate(MPI_Aint size, struct info *info, void *result);
int environment_free(void *memory);
