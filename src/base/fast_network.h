/* Finds the network that a cluster has for its jobs. The default route usually leads over a slower one, which
 * is for management. Any thread may call this. */
#pragma once

#include "base/socket_address.h"

#include <net/if.h>

struct fast_network {
    char interface[IF_NAMESIZE];
    char address[ADDRESS_TEXT_BYTES]; /* numeric; this host's */
    uint32_t subnet;                  /* a hash, which is equal on the hosts of one subnet */
    const char *merit;                /* a static text, such as "is InfiniBand" */
};

/* False if no interface is better than the one that has this numeric address. InfiniBand is best, then any
 * other interface of an RDMA device; among equals, the speed of the link decides. */
bool fast_network_find(const char *usual_address, struct fast_network *network);
