/* The transport between hosts, through libfabric (OFI). state.h describes its inside. */
#pragma once

#include "transport/channel.h"

/* Writes the address that peers connect to. NULL, with the reason in `problem` (TRANSPORT_PROBLEM_BYTES), if
 * it cannot be opened. */
struct transport *ofi_transport_open(const struct transport_setup *setup, struct fabric_address *address,
                                     char *problem);
