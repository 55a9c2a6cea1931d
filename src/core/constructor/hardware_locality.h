/* Where in its host this process is bound. The topology is read on first use and kept. Call with the global
 * lock held. */
#pragma once

/* A number for the one resource of this type, such as "Core" or "hwloc://NUMANode", to which the process is
 * confined; negative if it may run on several, or there is no such type. */
int hardware_locate(const char *type);
