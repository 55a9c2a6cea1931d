/* Chooses a libfabric provider and opens what all of a process's connections share: the domain, the two
 * queues and the listener. The caller owns the structure. Calls come from one thread at a time. */
#pragma once

#include "transport/channel.h"
#include "transport/ofi/libfabric_loader.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>

struct ofi_provider {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_eq *events;      /* of connections */
    struct fid_cq *completions; /* of sends, receives and writes */
    struct fid_pep *listener;
    struct fabric_address address;
    int event_descriptor;
    int completion_descriptor;
    bool uses_sockets;
    bool signals_completions; /* see socket_move_signal */
    bool loses_data_on_reset; /* it gives a socket up at the first error, however much is still unread */
    uint64_t last_key;
};

/* False, with the reason in `problem` and nothing left open, if no provider can serve. */
bool provider_open(struct ofi_provider *provider, const struct transport_setup *setup, char *problem);
void provider_close(struct ofi_provider *provider);

/* Terminates the process for a call that failed on this host, with libfabric's error as a positive number. */
_Noreturn void provider_exit(const char *action, int error, size_t bytes);

/* An enabled endpoint for a connection request, or for connecting (NULL). If there can be none, the process
 * terminates. */
struct fid_ep *provider_open_endpoint(struct ofi_provider *provider, struct fi_info *request);
/* True if the two descriptors are sure to become readable when there is something to read from a queue. */
bool provider_prepare_sleep(struct ofi_provider *provider);

struct ofi_registration {
    struct fid_mr *region; /* NULL where the provider needs none */
    void *descriptor;
};

/* Returns 0 or libfabric's error, as a positive number. */
int provider_register(struct ofi_provider *provider, const void *memory, size_t bytes, uint64_t access,
                      struct ofi_registration *registration);
void provider_deregister(struct ofi_registration *registration);
/* What a peer gives as the address of the start of registered memory. */
uint64_t provider_remote_address(const struct ofi_provider *provider, const void *memory);
