#include "transport/ofi/provider.h"

#include "base/compiler.h"
#include "base/fatal.h"
#include "base/memory.h"
#include "transport/ofi/provider_list.h"
#include "transport/ofi/provider_socket.h"
#include "transport/resource_shortage.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Enough for the operations that a channel has under way; the default queues of verbs are far larger. */
enum { ENDPOINT_QUEUE_DEPTH = 16 };

static struct limit_text explain(int error)
{
    if (error < FI_ERRNO_OFFSET)
        return limit_explain(error, LIMIT_LOCKED_MEMORY, 0);
    struct limit_text result;
    snprintf(result.text, sizeof result.text, "%s", libfabric.strerror(error));
    return result;
}

void provider_exit(const char *action, int error, size_t bytes)
{
    if (error < FI_ERRNO_OFFSET)
        shortage_exit(action, error, LIMIT_LOCKED_MEMORY, bytes);
    fatal_exit("cannot %s: %s", action, libfabric.strerror(error));
}

static int open_queues(struct ofi_provider *provider)
{
    struct fi_eq_attr events = {.wait_obj = FI_WAIT_FD};
    struct fi_cq_attr completions = {
        .size = provider->uses_sockets ? 256 : 16384, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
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

static int open_listener(struct ofi_provider *provider)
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

struct provider_arguments {
    struct ofi_provider *provider;
    const struct transport_setup *setup;
};

static bool open_first_that_serves(void *argument, char *problem)
{
    struct ofi_provider *provider = ((struct provider_arguments *)argument)->provider;
    const struct transport_setup *setup = ((struct provider_arguments *)argument)->setup;
    const char *listen_address = setup->listen_address;
    provider_explain_absence(setup->provider, listen_address, problem);
    for (const struct provider_kind *candidate = provider_kinds;
         candidate < provider_kinds + provider_kind_count; candidate++) {
        if (!provider_is_eligible(candidate, setup->provider))
            continue;
        *provider = (struct ofi_provider){
            .uses_sockets = candidate->uses_tcp,
            .signals_completions = candidate->uses_tcp && libfabric.version() < FI_VERSION(1, 18),
            .loses_data_on_reset = candidate->uses_tcp && libfabric.version() >= FI_VERSION(1, 20),
        };
        errno = 0;
        int error = provider_find(candidate, listen_address, &provider->info);
        if (!error)
            error = open_queues(provider);
        if (!error)
            error = open_listener(provider);
        if (!error)
            return true;
        /* libfabric turns a system call's lack of descriptors into FI_EIO or FI_ENODATA. */
        if (errno == EMFILE || errno == ENFILE)
            error = -errno;
        if (error != -FI_ENODATA)
            snprintf(problem, TRANSPORT_PROBLEM_BYTES, "libfabric's provider %s cannot listen on %.46s: %s",
                     candidate->name, listen_address, explain(-error).text);
        provider_close(provider);
    }
    return false;
}

bool provider_open(struct ofi_provider *provider, const struct transport_setup *setup, char *problem)
{
    return libfabric_loader_run(open_first_that_serves,
                                &(struct provider_arguments){.provider = provider, .setup = setup}, problem);
}

void provider_close(struct ofi_provider *provider)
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

struct fid_ep *provider_open_endpoint(struct ofi_provider *provider, struct fi_info *request)
{
    struct fi_info *info = request ? request : provider->info;
    info->tx_attr->size = info->rx_attr->size = ENDPOINT_QUEUE_DEPTH;
    struct fid_ep *endpoint;
    int error;
    do
        error = fi_endpoint(provider->domain, info, &endpoint, NULL);
    while (error == -FI_ENOMEM && memory_draw_on_reserve());
    if (!error)
        error = fi_ep_bind(endpoint, &provider->events->fid, 0);
    if (!error)
        error = fi_ep_bind(endpoint, &provider->completions->fid, FI_TRANSMIT | FI_RECV);
    if (!error)
        error = fi_enable(endpoint);
    if (error)
        provider_exit("open a connection", -error, 0);
    return endpoint;
}

bool provider_prepare_sleep(struct ofi_provider *provider)
{
    struct fid *queues[] = {&provider->events->fid, &provider->completions->fid};
    return fi_trywait(provider->fabric, queues, array_length(queues)) == 0;
}

int provider_register(struct ofi_provider *provider, const void *memory, size_t bytes, uint64_t access,
                      struct ofi_registration *registration)
{
    *registration = (struct ofi_registration){0};
    if (!(access & FI_REMOTE_WRITE) && !(provider->info->domain_attr->mr_mode & FI_MR_LOCAL))
        return 0;
    struct fid_mr *region;
    int error = fi_mr_reg(provider->domain, memory, bytes, access, 0, ++provider->last_key, 0, &region, NULL);
    if (!error)
        *registration = (struct ofi_registration){.region = region, .descriptor = fi_mr_desc(region)};
    return -error;
}

void provider_deregister(struct ofi_registration *registration)
{
    if (registration->region)
        fi_close(&registration->region->fid);
    *registration = (struct ofi_registration){0};
}

uint64_t provider_remote_address(const struct ofi_provider *provider, const void *memory)
{
    return provider->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)memory : 0;
}
