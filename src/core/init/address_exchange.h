/* The ranks of a world give each other their addresses, through the launcher. Call with the global lock held.
 */
#pragma once

/* Collective over the world. Afterwards library_engine has a record of every rank, for good. Returns an
 * explained error. */
int address_exchange_run(void);
