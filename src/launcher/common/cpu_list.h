/* Lists of CPUs as rank files have them, in hwloc's logical numbers: "0-2,5" counts through the host, "1:0-2"
 * through socket 1, and "*" is all. Semicolons join several. Only the main thread may call these. */
#pragma once

#include "launcher/common/byte_buffer.h"

#include <hwloc.h>
#include <stdbool.h>

bool cpu_list_is_valid(const char *list);
/* Appends the hwloc_obj_t of each CPU of a valid list, once, in the list's order. False if the topology lacks
 * one. */
bool cpu_list_resolve(const char *list, hwloc_topology_t topology, hwloc_obj_type_t cpu_type,
                      struct byte_buffer *cpus);
/* The same for a list of hardware threads by the kernel's numbers, which names no socket, in their order. */
bool cpu_list_resolve_kernel_numbers(const char *list, hwloc_topology_t topology, struct byte_buffer *cpus);
