#include "launcher/common/binding_policy.h"

#include "base/compiler.h"

#include <strings.h>

/* Messages use the first. The others are those of Open MPI and MPICH. */
static const char *const names[HARDWARE_COUNT][3] = {[HARDWARE_NONE] = {"none"},
                                                     [HARDWARE_HWTHREAD] = {"hwthread", "thread", "hwt"},
                                                     [HARDWARE_CORE] = {"core"},
                                                     [HARDWARE_L1CACHE] = {"l1cache", "l1"},
                                                     [HARDWARE_L2CACHE] = {"l2cache", "l2"},
                                                     [HARDWARE_L3CACHE] = {"l3cache", "l3"},
                                                     [HARDWARE_NUMA] = {"numa"},
                                                     [HARDWARE_PACKAGE] = {"socket", "package"}};

enum hardware_resource hardware_from_name(const char *name)
{
    for (enum hardware_resource resource = 0; resource < HARDWARE_COUNT; resource++)
        for (size_t i = 0; i < array_length(names[0]); i++)
            if (names[resource][i] && strcasecmp(name, names[resource][i]) == 0)
                return resource;
    return HARDWARE_NONE;
}

const char *hardware_name(enum hardware_resource resource)
{
    return names[resource][0];
}
