/* Opens a libfabric provider, and what all of a process's connections share in it. The caller owns the
 * structures. Calls come from one thread at a time. Those that return an int give 0 or libfabric's error, as
 * a positive number. */
#pragma once

#include "transport/channel.h"
#include "transport/ofi/libfabric_loader.h"
#include "transport/ofi/provider_list.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>

/* A domain with its completion queue, and on FI_EP_RDM its one endpoint. */
struct ofi_domain {
    struct fid_domain *domain;
    struct fid_cq *completions;
    int descriptor; /* of that queue; -1 if the provider has none, so that it must be polled */
    struct fid_av *addresses;
    struct fid_ep *endpoint;
    struct fabric_address address; /* where peers reach it */
};

struct ofi_provider {
    const struct provider_kind *kind;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct ofi_domain main;
    /* Where the receives for all peers are posted. NULL if each connection has its own. */
    struct fid_ep *shared_receives;
    unsigned shared_receive_count; /* so many are kept posted */
    unsigned shared_receive_limit; /* that may grow to this */
    size_t send_budget;            /* the bytes that all connections together may keep for replaying */
    size_t user_budget;            /* the bytes of users' buffers that may still be registered */
    uint64_t last_key;
    /* FI_EP_MSG only */
    struct fid_eq *events;
    int event_descriptor;
    struct fid_pep *listener;
    bool has_own_sockets;     /* each endpoint is a TCP socket */
    bool signals_completions; /* see socket_move_signal */
    bool loses_data_on_reset; /* it gives a socket up at the first error, however much is still unread */
};

/* False, with the reason in `problem` and nothing left open, if no provider can serve. */
bool provider_open(struct ofi_provider *provider, const struct transport_setup *setup, char *problem);
/* After this the provider touches no buffer. Deregister all memory between the two. */
void provider_stop(struct ofi_provider *provider);
void provider_close(struct ofi_provider *provider);

/* Terminates the process for a call that failed on this host. */
_Noreturn void provider_exit(const char *action, int error, size_t bytes);

/* FI_EP_MSG: an enabled endpoint, for a connection request or for connecting to an address. */
int provider_open_msg_endpoint(struct ofi_provider *provider, struct fi_info *request,
                               const struct fabric_address *destination, struct fid_ep **endpoint);

/* FI_EP_RDM: opens the domain with its queue and its endpoint. */
int provider_open_rdm_endpoint(struct ofi_provider *provider, struct ofi_domain *domain);
/* Closes all but the domain, and with the queue its completions are gone. */
void provider_close_rdm_endpoint(struct ofi_domain *domain);
/* FI_ADDR_NOTAVAIL if it is no address of this network. */
fi_addr_t provider_insert_address(struct ofi_domain *domain, const struct fabric_address *address);

/* True if the descriptors are sure to become readable when there is something to read from a queue. */
bool provider_prepare_sleep(struct ofi_provider *provider, struct ofi_domain *domain);

struct ofi_registration {
    struct fid_mr *region; /* NULL where the provider needs none */
    void *descriptor;
    size_t *budget; /* which gets the bytes back; or NULL */
    size_t bytes;
};

static inline bool provider_has_mr_mode(const struct ofi_provider *provider, int mode)
{
    return provider->info->domain_attr->mr_mode & mode;
}

int provider_register(struct ofi_provider *provider, struct ofi_domain *domain, const void *memory,
                      size_t bytes, uint64_t access, struct ofi_registration *registration);
/* The same for a user's buffer. It leaves room under `ulimit -l` for the packets, which the transport cannot
 * do without. */
int provider_register_user_buffer(struct ofi_provider *provider, struct ofi_domain *domain,
                                  const void *memory, size_t bytes, uint64_t access,
                                  struct ofi_registration *registration);
void provider_deregister(struct ofi_registration *registration);
