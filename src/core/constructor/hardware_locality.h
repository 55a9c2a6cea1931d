/* Where in its host this process is bound. The topology is read on first use and kept. Call with the global
 * lock held. */
#pragma once

#include <stdint.h>

struct hwloc_bitmap_s;
struct hwloc_topology;

/* A number for the one resource of this type, such as "Core" or "hwloc://NUMANode", to which the process is
 * confined; negative if it may run on several, or there is no such type. */
int hardware_locate(const char *type);

/* As in base/locality.h: of this process, and of one with that binding in that topology. */
uint32_t hardware_own_locality(void);
uint32_t hardware_locality_of(struct hwloc_topology *topology, const struct hwloc_bitmap_s *binding);
