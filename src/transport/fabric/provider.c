#include "transport/fabric/provider.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "transport/fabric/socket.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INTERFACE_VERSION FI_VERSION(1, 9)

/* Those with connected endpoints, best first. On the connectionless kind (shm, psm2, anything under rxm) a
 * dead peer cannot be fenced off, and a killed shm sender wedges the others. */
static const struct candidate {
    const char *name;
    bool uses_sockets;
    size_t completions; /* the queues of the socket providers grow by themselves */
} candidates[] = {
    {"verbs", false, 65536},
    {"tcp", true, 256},
};

/* Enough for the operations that a channel has under way; the default queues of verbs are far larger. */
enum { ENDPOINT_QUEUE_DEPTH = 16 };

static struct fi_info *find(const char *name, const char *listen_address)
{
    struct fi_info *hints = libfabric.dupinfo(NULL), *found = NULL;
    if (!hints)
        return NULL;
    hints->caps = FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_WRITE | FI_REMOTE_WRITE;
    hints->mode = FI_CONTEXT | FI_RX_CQ_DATA;
    hints->ep_attr->type = FI_EP_MSG;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS | FI_ORDER_SAW;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->control_progress = hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->fabric_attr->prov_name = memory_copy_string(name);
    if (libfabric.getinfo(INTERFACE_VERSION, listen_address, "0", FI_SOURCE | FI_NUMERICHOST, hints, &found))
        found = NULL;
    libfabric.freeinfo(hints);
    return found;
}

static int open_queues(struct provider *provider, const struct candidate *candidate)
{
    struct fi_eq_attr events = {.wait_obj = FI_WAIT_FD};
    struct fi_cq_attr completions = {
        .size = candidate->completions, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    int error = libfabric.fabric(provider->info->fabric_attr, &provider->fabric, NULL);
    if (!error)
        error = fi_eq_open(provider->fabric, &events, &provider->events, NULL);
    if (!error)
        error = fi_domain(provider->fabric, provider->info, &provider->domain, NULL);
    if (!error)
        error = fi_cq_open(provider->domain, &completions, &provider->completions, NULL);
    if (!error)
        error = fi_control(&provider->events->fid, FI_GETWAIT, &provider->event_descriptor);
    if (!error)
        error = fi_control(&provider->completions->fid, FI_GETWAIT, &provider->completion_descriptor);
    return error;
}

static int open_listener(struct provider *provider)
{
    size_t length = sizeof provider->address.bytes;
    int error = fi_passive_ep(provider->fabric, provider->info, &provider->listener, NULL);
    if (!error)
        error = fi_pep_bind(provider->listener, &provider->events->fid, 0);
    if (!error)
        error = fi_listen(provider->listener);
    if (!error)
        error = fi_getname(&provider->listener->fid, provider->address.bytes, &length);
    provider->address.length = (uint32_t)length;
    if (!error && provider->uses_sockets)
        socket_guard_listener(provider->address.bytes, length);
    return error;
}

static void explain_absence(const char *listen_address, char *problem)
{
    const char *wanted = getenv("FI_PROVIDER");
    if (wanted && *wanted)
        snprintf(problem, TRANSPORT_PROBLEM_BYTES,
                 "FI_PROVIDER=%.60s allows no provider that can listen on %.46s; only tcp and verbs have the "
                 "connected endpoints that fault tolerance needs",
                 wanted, listen_address);
    else
        snprintf(problem, TRANSPORT_PROBLEM_BYTES,
                 "neither of libfabric's providers tcp and verbs can listen on %.46s", listen_address);
}

struct opening {
    struct provider *provider;
    const char *listen_address;
};

static bool open_first_that_serves(void *argument, char *problem)
{
    struct provider *provider = ((struct opening *)argument)->provider;
    const char *listen_address = ((struct opening *)argument)->listen_address;
    explain_absence(listen_address, problem);
    for (const struct candidate *candidate = candidates; candidate < candidates + array_length(candidates);
         candidate++) {
        *provider = (struct provider){
            .info = find(candidate->name, listen_address),
            .uses_sockets = candidate->uses_sockets,
            .signals_completions = candidate->uses_sockets && libfabric.version() < FI_VERSION(1, 18),
            .loses_data_on_reset = candidate->uses_sockets && libfabric.version() >= FI_VERSION(1, 20),
        };
        if (!provider->info)
            continue;
        int error = open_queues(provider, candidate);
        if (!error)
            error = open_listener(provider);
        if (!error)
            return true;
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "libfabric's provider %s cannot listen on %.46s: %s",
                 candidate->name, listen_address, libfabric.strerror(-error));
        provider_close(provider);
    }
    return false;
}

bool provider_open(struct provider *provider, const char *listen_address, char *problem)
{
    return fabric_library_start(open_first_that_serves, &(struct opening){provider, listen_address}, problem);
}

void provider_close(struct provider *provider)
{
    if (provider->listener)
        fi_close(&provider->listener->fid);
    if (provider->completions)
        fi_close(&provider->completions->fid);
    if (provider->domain)
        fi_close(&provider->domain->fid);
    if (provider->events)
        fi_close(&provider->events->fid);
    if (provider->fabric)
        fi_close(&provider->fabric->fid);
    libfabric.freeinfo(provider->info);
}

struct fid_ep *provider_open_endpoint(struct provider *provider, struct fi_info *request)
{
    struct fi_info *info = request ? request : provider->info;
    info->tx_attr->size = info->rx_attr->size = ENDPOINT_QUEUE_DEPTH;
    struct fid_ep *endpoint;
    if (fi_endpoint(provider->domain, info, &endpoint, NULL))
        return NULL;
    if (fi_ep_bind(endpoint, &provider->events->fid, 0) ||
        fi_ep_bind(endpoint, &provider->completions->fid, FI_TRANSMIT | FI_RECV) || fi_enable(endpoint)) {
        fi_close(&endpoint->fid);
        return NULL;
    }
    return endpoint;
}

bool provider_prepare_sleep(struct provider *provider)
{
    struct fid *queues[] = {&provider->events->fid, &provider->completions->fid};
    return fi_trywait(provider->fabric, queues, array_length(queues)) == 0;
}

bool provider_register(struct provider *provider, const void *memory, size_t bytes, uint64_t access,
                       struct registration *registration)
{
    *registration = (struct registration){0};
    if (!(access & FI_REMOTE_WRITE) && !(provider->info->domain_attr->mr_mode & FI_MR_LOCAL))
        return true;
    struct fid_mr *region;
    if (fi_mr_reg(provider->domain, memory, bytes, access, 0, ++provider->last_key, 0, &region, NULL))
        return false;
    *registration = (struct registration){region, fi_mr_desc(region)};
    return true;
}

void provider_deregister(struct registration *registration)
{
    if (registration->region)
        fi_close(&registration->region->fid);
    *registration = (struct registration){0};
}

uint64_t provider_remote_address(const struct provider *provider, const void *memory)
{
    return provider->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)memory : 0;
}
