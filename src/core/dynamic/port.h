/* The ports that are open in this process, and the names of ports. A name holds its owner's address, and so
 * the key of its world: it is a secret. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/dynamic/connect_message.h"
#include "core/pmi/process_address.h"

/* MPI_Open_port and MPI_Close_port. */
int port_open(char *name);
int port_close(const char *name);

/* What a name stands for. */
struct port_address {
    struct process_address owner;
    uint64_t number; /* random, but for the low bits in which a request's tag has its kind */
};

int port_parse_name(const char *name, struct port_address *address);
/* The same, and the port must be open in this process. */
int port_parse_own_name(const char *name, struct port_address *address);

/* The tag of the requests to this port. */
uint64_t port_request_tag(const struct port_address *address);
bool port_is_open(uint64_t request_tag);

/* Takes a request that has arrived: queues it for MPI_Comm_accept, or refuses it if its port is closed. */
void port_on_request(struct connect_message *request);
