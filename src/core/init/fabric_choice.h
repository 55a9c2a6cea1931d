/* Picks the one libfabric provider, and the network, that all ranks of a world use. Each rank finds what its
 * host offers, and they vote through the launcher. A spawned world takes its parent's provider. Errors are
 * explained. Call during start-up, with the global lock held. */
#pragma once

#include "transport/channel.h"

/* Collective if the world may span hosts. Sets `provider` and `listen_address` of the setup, to texts that
 * last, and names the choice in this process's contact. It loads libfabric. */
int fabric_choice_make(struct transport_setup *setup, struct contact *own);

/* For --report-fabric, in a job that needs no libfabric. */
void fabric_choice_report_none(void);

/* For the ranks of one host, which have not voted. */
int fabric_choice_check_peer(const struct contact *own, const struct contact *peer);
