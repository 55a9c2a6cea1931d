#include "transport/ofi/provider_list.h"

#include "base/memory.h"
#include "transport/channel.h"
#include "transport/ofi/libfabric_loader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INTERFACE_VERSION FI_VERSION(1, 9)

/* shm is left out, because a sender that is killed wedges the others. So are psm3 and ucx, with which the
 * survivors of a failure crash. */
const struct provider_kind provider_kinds[] = {
    {"cxi", "cxi", .uses_adapter = true, .has_own_addresses = true, .must_be_polled = true,
     .support = PROVIDER_NEVER_RUN},
    {"efa", "efa", .uses_adapter = true, .has_own_addresses = true, .must_be_polled = true,
     .support = PROVIDER_NEVER_RUN},
    {"opx", "opx", .uses_adapter = true, .has_own_addresses = true, .must_be_polled = true,
     .support = PROVIDER_NEVER_RUN},
    {"verbs", "verbs", .is_connected = true, .uses_adapter = true, .support = PROVIDER_AUTOMATIC},
    {"verbs;ofi_rxm", "verbs;ofi_rxm", .uses_adapter = true, .crashes_on_close = true,
     .support = PROVIDER_ON_REQUEST},
    {"tcp", "tcp", .is_connected = true, .uses_tcp = true, .support = PROVIDER_AUTOMATIC},
    {"tcp-rdm", "tcp", .uses_tcp = true, .support = PROVIDER_ON_REQUEST},
    /* Its fi_trywait does nothing, so its descriptor would stay readable. */
    {"net", "net", .uses_tcp = true, .must_be_polled = true, .support = PROVIDER_ON_REQUEST},
    {"tcp;ofi_rxm", "tcp;ofi_rxm", .uses_tcp = true, .crashes_on_close = true,
     .support = PROVIDER_ON_REQUEST},
    {"udp;ofi_rxd", "udp;ofi_rxd", .must_be_polled = true, .support = PROVIDER_ON_REQUEST},
};
const size_t provider_kind_count = array_length(provider_kinds);

#define FOR_EACH_PROVIDER_KIND(kind)                                                                       \
    for (const struct provider_kind *kind = provider_kinds; (kind) < provider_kinds + provider_kind_count; \
         (kind)++)

const struct provider_kind *provider_kind_named(const char *name)
{
    FOR_EACH_PROVIDER_KIND (kind)
        if (strcasecmp(kind->name, name) == 0)
            return kind;
    return NULL;
}

/* FI_PROVIDER is a list of the providers that are allowed, or after a ^ of those that are not. */
static bool is_in_fi_provider(const char *name)
{
    const char *list = getenv("FI_PROVIDER");
    if (!list || list[0] == '^')
        return false;
    while (*list) {
        size_t length = strcspn(list, ",");
        if (length == strlen(name) && strncasecmp(list, name, length) == 0)
            return true;
        list += length + strspn(list + length, ",");
    }
    return false;
}

bool provider_is_asked_for(const struct provider_kind *kind, const char *requested)
{
    return requested && *requested ? kind == provider_kind_named(requested) : is_in_fi_provider(kind->name);
}

bool provider_is_eligible(const struct provider_kind *kind, const char *requested)
{
    bool some_is_asked_for = requested && *requested;
    FOR_EACH_PROVIDER_KIND (other)
        some_is_asked_for |= provider_is_asked_for(other, requested);
    return some_is_asked_for ? provider_is_asked_for(kind, requested) : kind->support == PROVIDER_AUTOMATIC;
}

static void ask_for_connected_endpoints(struct fi_info *hints)
{
    hints->caps |= FI_RMA | FI_WRITE | FI_REMOTE_WRITE;
    hints->ep_attr->type = FI_EP_MSG;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS | FI_ORDER_SAW;
}

/* No order is asked for: packets are numbered, and nothing else follows from what came before it. */
static void ask_for_unconnected_endpoints(struct fi_info *hints)
{
    hints->caps |= FI_TAGGED;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->mr_mode |= FI_MR_ENDPOINT;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
}

/* To ask for a provider also finds those that are layered over it. */
static int keep_exact_match(const struct provider_kind *kind, struct fi_info *list, struct fi_info **found)
{
    const struct fi_info *match = list;
    while (match && strcasecmp(match->fabric_attr->prov_name, kind->libfabric_name) != 0)
        match = match->next;
    *found = match ? libfabric.dupinfo(match) : NULL;
    libfabric.freeinfo(list);
    if (!match)
        return -FI_ENODATA;
    return *found ? 0 : -FI_ENOMEM;
}

int provider_find(const struct provider_kind *kind, const char *listen_address, struct fi_info **found)
{
    struct fi_info *hints = libfabric.dupinfo(NULL), *list;
    if (!hints)
        return -FI_ENOMEM;
    hints->caps = FI_MSG | FI_SEND | FI_RECV;
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->control_progress = hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->fabric_attr->prov_name = memory_copy_string(kind->libfabric_name);
    /* verbs takes an address of no stated format for IPv4. */
    if (!kind->has_own_addresses && strchr(listen_address, ':'))
        hints->addr_format = FI_SOCKADDR_IN6;
    if (kind->is_connected)
        ask_for_connected_endpoints(hints);
    else
        ask_for_unconnected_endpoints(hints);
    int error = kind->has_own_addresses ? libfabric.getinfo(INTERFACE_VERSION, NULL, NULL, 0, hints, &list)
                                        : libfabric.getinfo(INTERFACE_VERSION, listen_address, "0",
                                                            FI_SOURCE | FI_NUMERICHOST, hints, &list);
    libfabric.freeinfo(hints);
    return error ? error : keep_exact_match(kind, list, found);
}

static void append_names(char *problem, const char *requested, bool only_eligible)
{
    const char *separator = "";
    FOR_EACH_PROVIDER_KIND (kind) {
        if (only_eligible && !provider_is_eligible(kind, requested))
            continue;
        size_t used = strlen(problem);
        snprintf(problem + used, TRANSPORT_PROBLEM_BYTES - used, "%s%s", separator, kind->name);
        separator = ", ";
    }
}

void provider_explain_absence(const char *requested, const char *listen_address, char *problem)
{
    const char *allowed = getenv("FI_PROVIDER");
    bool is_unknown = requested && *requested && !provider_kind_named(requested);
    bool is_filtered = allowed && *allowed;
    if (is_unknown)
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "--provider is '%.60s', but must be one of ", requested);
    else if (is_filtered)
        snprintf(problem, TRANSPORT_PROBLEM_BYTES,
                 "FI_PROVIDER=%.60s allows no provider that can listen on %.60s; Exeunt tried ", allowed,
                 listen_address);
    else
        snprintf(problem, TRANSPORT_PROBLEM_BYTES,
                 "libfabric has no provider that can listen on %.60s; Exeunt tried ", listen_address);
    append_names(problem, requested, !is_unknown);
}

struct search {
    const char *requested;
    const char *const *addresses;
    size_t address_count;
    struct provider_offer *offers;
    size_t room, count;
};

static void add_offer(struct search *search, const struct provider_kind *kind, const char *listen_address)
{
    struct fi_info *info;
    if (search->count == search->room || provider_find(kind, listen_address, &info) != 0)
        return;
    struct provider_offer *offer = &search->offers[search->count++];
    *offer = (struct provider_offer){.kind = kind, .listen_address = listen_address};
    snprintf(offer->device, sizeof offer->device, "%s", info->domain_attr->name);
    libfabric.freeinfo(info);
}

static bool find_offers(void *argument, char *problem)
{
    struct search *search = argument;
    FOR_EACH_PROVIDER_KIND (kind) {
        size_t count = kind->has_own_addresses ? 1 : search->address_count;
        for (size_t i = 0; i < count && provider_is_eligible(kind, search->requested); i++)
            add_offer(search, kind, search->addresses[i]);
    }
    if (search->count == 0)
        provider_explain_absence(search->requested, search->addresses[0], problem);
    return search->count > 0;
}

size_t provider_list(const char *requested, const char *const *listen_addresses, size_t address_count,
                     struct provider_offer *offers, size_t room, char *problem)
{
    struct search search = {requested, listen_addresses, address_count, offers, room, 0};
    libfabric_loader_run(find_offers, &search, problem);
    return search.count;
}
