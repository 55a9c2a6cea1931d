/* The ranks of a world give each other their addresses, through the launcher. Call with the global lock held.
 */
#pragma once

/* Collective over the world. Afterwards core/pmi/world_addresses.h has every rank's. Returns an
 * explained error. */
int address_exchange_run(void);
