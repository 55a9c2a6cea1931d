#include "transport/ofi/provider.h"

#include "base/fatal.h"
#include "base/memory.h"
#include "transport/ofi/provider_socket.h"
#include "transport/resource_shortage.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    MSG_QUEUE_DEPTH =
        16, /* enough for what one connection has under way; verbs would make far larger queues */
    TCP_COMPLETIONS = 256, /* that queue grows by itself */
    ADAPTER_COMPLETIONS = 8192,
    FEWEST_COMPLETIONS = 256,
    FEW_SHARED_RECEIVES = 16,
    MANY_SHARED_RECEIVES = 128,
    MOST_SHARED_RECEIVES = 256,
    LOCKED_MEMORY_PER_RECEIVE = 256 << 10,
    AMPLE_LOCKED_MEMORY = 64 << 20,
    LARGEST_SEND_BUDGET = 64 << 20,
    LOCKED_MEMORY_PER_SEND_BUDGET = 4,
    LOCKED_MEMORY_PER_USER_BUDGET = 3,
    LEAST_PINNED_BYTES = 2 << 20, /* the fewest receives, and some packets to send */
};

static struct limit_text explain(int error)
{
    if (error < FI_ERRNO_OFFSET)
        return limit_explain(error, LIMIT_LOCKED_MEMORY, LEAST_PINNED_BYTES);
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

/* Each of libfabric's objects begins with its fid. */
#define close_object(object) ((object) ? (void)fi_close(&(object)->fid) : (void)0, (object) = NULL)

/* A device does not tell how large a queue it allows. */
static int open_largest_queue(const struct ofi_provider *provider, struct ofi_domain *domain,
                              enum fi_wait_obj wait)
{
    size_t size = provider->kind->uses_tcp ? TCP_COMPLETIONS : ADAPTER_COMPLETIONS;
    int error;
    do {
        struct fi_cq_attr attributes = {.size = size, .format = FI_CQ_FORMAT_MSG, .wait_obj = wait};
        error = fi_cq_open(domain->domain, &attributes, &domain->completions, NULL);
        size /= 2;
    } while (error == -FI_EINVAL && size >= FEWEST_COMPLETIONS);
    if (error)
        domain->completions = NULL;
    return error;
}

static int open_completions(const struct ofi_provider *provider, struct ofi_domain *domain)
{
    domain->descriptor = -1;
    int error =
        provider->kind->must_be_polled ? -FI_ENOSYS : open_largest_queue(provider, domain, FI_WAIT_FD);
    if (!error)
        return fi_control(&domain->completions->fid, FI_GETWAIT, &domain->descriptor);
    bool cannot_wait = error == -FI_ENOSYS || error == -FI_EINVAL || error == -FI_EOPNOTSUPP;
    return cannot_wait && !provider->kind->is_connected ? open_largest_queue(provider, domain, FI_WAIT_NONE)
                                                        : error;
}

static int read_address(const struct ofi_provider *provider, struct fid *listener,
                        struct fabric_address *address)
{
    size_t length = sizeof address->bytes;
    int error = fi_getname(listener, address->bytes, &length);
    address->length = (uint32_t)length;
    if (!error && provider->kind->uses_tcp)
        socket_guard_listener(address->bytes, length);
    return error;
}

int provider_open_rdm_endpoint(struct ofi_provider *provider, struct ofi_domain *domain)
{
    int error = fi_domain(provider->fabric, provider->info, &domain->domain, NULL);
    if (!error)
        error = open_completions(provider, domain);
    if (!error)
        error =
            fi_av_open(domain->domain, &(struct fi_av_attr){.type = FI_AV_UNSPEC}, &domain->addresses, NULL);
    if (!error)
        error = fi_endpoint(domain->domain, provider->info, &domain->endpoint, NULL);
    if (!error)
        error = fi_ep_bind(domain->endpoint, &domain->addresses->fid, 0);
    if (!error)
        error = fi_ep_bind(domain->endpoint, &domain->completions->fid, FI_TRANSMIT | FI_RECV);
    if (!error)
        error = fi_enable(domain->endpoint);
    if (!error)
        error = read_address(provider, &domain->endpoint->fid, &domain->address);
    return -error;
}

void provider_close_rdm_endpoint(struct ofi_domain *domain)
{
    close_object(domain->endpoint);
    close_object(domain->addresses);
    close_object(domain->completions);
    domain->descriptor = -1;
}

fi_addr_t provider_insert_address(struct ofi_domain *domain, const struct fabric_address *address)
{
    fi_addr_t inserted = FI_ADDR_NOTAVAIL;
    if (address->length != domain->address.length)
        return FI_ADDR_NOTAVAIL;
    int count = fi_av_insert(domain->addresses, address->bytes, 1, &inserted, 0, NULL);
    if (shortage_is_cause_of(-count))
        provider_exit("open a connection", -count, 0);
    return count == 1 ? inserted : FI_ADDR_NOTAVAIL;
}

/* An adapter's receives are pinned, so they come from one queue for all peers. A socket buffers what has no
 * receive yet. So it needs only one, and that one can be aimed at a zero-copy payload's destination in time.
 */
static int open_shared_receives(struct ofi_provider *provider)
{
    struct fi_rx_attr attributes = *provider->info->rx_attr;
    attributes.size = provider->shared_receive_limit;
    return fi_srx_context(provider->main.domain, &attributes, &provider->shared_receives, NULL);
}

static int open_for_connections(struct ofi_provider *provider)
{
    int error =
        fi_eq_open(provider->fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_FD}, &provider->events, NULL);
    if (!error)
        error = fi_domain(provider->fabric, provider->info, &provider->main.domain, NULL);
    if (!error)
        error = open_completions(provider, &provider->main);
    if (!error)
        error = fi_control(&provider->events->fid, FI_GETWAIT, &provider->event_descriptor);
    if (!error && !provider->has_own_sockets)
        error = open_shared_receives(provider);
    if (!error)
        error = fi_passive_ep(provider->fabric, provider->info, &provider->listener, NULL);
    if (!error)
        error = fi_pep_bind(provider->listener, &provider->events->fid, 0);
    if (!error)
        error = fi_listen(provider->listener);
    if (!error)
        error = read_address(provider, &provider->listener->fid, &provider->main.address);
    return -error;
}

static void share_out_memory(struct ofi_provider *provider)
{
    struct rlimit locked = {.rlim_cur = RLIM_INFINITY};
    if (provider->kind->uses_adapter)
        getrlimit(RLIMIT_MEMLOCK, &locked);
    /* Unlike a socket, an adapter makes a sender pause and try again when no receive is posted. */
    bool needs_many = provider->kind->uses_adapter && locked.rlim_cur >= AMPLE_LOCKED_MEMORY;
    provider->shared_receive_count = needs_many ? MANY_SHARED_RECEIVES : FEW_SHARED_RECEIVES;
    provider->shared_receive_limit =
        MAX(MIN(locked.rlim_cur / LOCKED_MEMORY_PER_RECEIVE, MOST_SHARED_RECEIVES),
            provider->shared_receive_count);
    provider->send_budget = MIN(locked.rlim_cur / LOCKED_MEMORY_PER_SEND_BUDGET, LARGEST_SEND_BUDGET);
    provider->user_budget = locked.rlim_cur / LOCKED_MEMORY_PER_USER_BUDGET;
}

/* Later a failure would end the process, whereas now another provider can be chosen. */
static int try_pinning(struct ofi_provider *provider)
{
    if (!provider_has_mr_mode(provider, FI_MR_LOCAL))
        return 0;
    void *memory = shortage_checked_map("map a buffer for the network", LEAST_PINNED_BYTES,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1);
    struct ofi_registration registration;
    int error = provider_register(provider, &provider->main, memory, LEAST_PINNED_BYTES, FI_SEND | FI_RECV,
                                  &registration);
    provider_deregister(&registration);
    munmap(memory, LEAST_PINNED_BYTES);
    return error;
}

static int open_kind(struct ofi_provider *provider, const struct provider_kind *kind,
                     const char *listen_address)
{
    bool has_own_sockets = kind->is_connected && kind->uses_tcp;
    *provider = (struct ofi_provider){
        .kind = kind,
        .main.descriptor = -1,
        .event_descriptor = -1,
        .has_own_sockets = has_own_sockets,
        .signals_completions = has_own_sockets && libfabric.version() < FI_VERSION(1, 18),
        .loses_data_on_reset = has_own_sockets && libfabric.version() >= FI_VERSION(1, 20),
    };
    share_out_memory(provider);
    int error = provider_find(kind, listen_address, &provider->info);
    if (!error)
        error = libfabric.fabric(provider->info->fabric_attr, &provider->fabric, NULL);
    if (error)
        return -error;
    if (kind->is_connected)
        return open_for_connections(provider);
    provider->info->rx_attr->size = MIN(provider->info->rx_attr->size, MOST_SHARED_RECEIVES);
    provider->shared_receive_limit = MIN(provider->shared_receive_limit, provider->info->rx_attr->size);
    error = provider_open_rdm_endpoint(provider, &provider->main);
    provider->shared_receives = provider->main.endpoint;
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
    provider_explain_absence(setup->provider, setup->listen_address, problem);
    for (size_t i = 0; i < provider_kind_count; i++) {
        const struct provider_kind *kind = &provider_kinds[i];
        if (!provider_is_eligible(kind, setup->provider))
            continue;
        errno = 0;
        int error = open_kind(provider, kind, setup->listen_address);
        if (!error)
            error = try_pinning(provider);
        if (!error)
            return true;
        /* libfabric turns a system call's lack of descriptors into FI_EIO or FI_ENODATA. */
        if (errno == EMFILE || errno == ENFILE)
            error = errno;
        if (error != FI_ENODATA)
            snprintf(problem, TRANSPORT_PROBLEM_BYTES, "libfabric's provider %s cannot listen on %.60s: %s",
                     kind->name, setup->listen_address, explain(error).text);
        provider_stop(provider);
        provider_close(provider);
    }
    return false;
}

bool provider_open(struct ofi_provider *provider, const struct transport_setup *setup, char *problem)
{
    return libfabric_loader_run(open_first_that_serves,
                                &(struct provider_arguments){.provider = provider, .setup = setup}, problem);
}

void provider_stop(struct ofi_provider *provider)
{
    close_object(provider->listener);
    if (provider->kind->is_connected)
        close_object(provider->shared_receives);
    provider_close_rdm_endpoint(&provider->main);
}

void provider_close(struct ofi_provider *provider)
{
    close_object(provider->main.domain);
    close_object(provider->events);
    close_object(provider->fabric);
    libfabric.freeinfo(provider->info);
}

int provider_open_msg_endpoint(struct ofi_provider *provider, struct fi_info *request,
                               const struct fabric_address *destination, struct fid_ep **endpoint)
{
    struct fi_info info = request ? *request : *provider->info;
    info.tx_attr->size = info.rx_attr->size = MSG_QUEUE_DEPTH;
    if (provider->shared_receives)
        info.ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
    /* Before libfabric 1.21, verbs takes the peer's address from here, and not from fi_connect. */
    if (destination) {
        info.dest_addr = (void *)destination->bytes;
        info.dest_addrlen = destination->length;
    }
    int error;
    do
        error = fi_endpoint(provider->main.domain, &info, endpoint, NULL);
    while (error == -FI_ENOMEM && memory_draw_on_reserve());
    if (error) {
        *endpoint = NULL;
        return -error;
    }
    error = fi_ep_bind(*endpoint, &provider->events->fid, 0);
    if (!error)
        error = fi_ep_bind(*endpoint, &provider->main.completions->fid, FI_TRANSMIT | FI_RECV);
    if (!error && provider->shared_receives)
        error = fi_ep_bind(*endpoint, &provider->shared_receives->fid, 0);
    if (!error)
        error = fi_enable(*endpoint);
    if (error)
        close_object(*endpoint);
    return -error;
}

bool provider_prepare_sleep(struct ofi_provider *provider, struct ofi_domain *domain)
{
    if (domain->descriptor < 0)
        return true;
    if (!provider->events)
        return fi_trywait(provider->fabric, (struct fid *[]){&domain->completions->fid}, 1) == 0;
    struct fid *queues[] = {&provider->events->fid, &domain->completions->fid};
    return fi_trywait(provider->fabric, queues, array_length(queues)) == 0;
}

int provider_register(struct ofi_provider *provider, struct ofi_domain *domain, const void *memory,
                      size_t bytes, uint64_t access, struct ofi_registration *registration)
{
    *registration = (struct ofi_registration){0};
    if (!(access & FI_REMOTE_WRITE) && !provider_has_mr_mode(provider, FI_MR_LOCAL))
        return 0;
    struct fid_mr *region;
    int error = fi_mr_reg(domain->domain, memory, bytes, access, 0, ++provider->last_key, 0, &region, NULL);
    if (error)
        return -error;
    if (provider_has_mr_mode(provider, FI_MR_ENDPOINT)) {
        error = fi_mr_bind(region, &domain->endpoint->fid, 0);
        if (!error)
            error = fi_mr_enable(region);
    }
    if (error)
        fi_close(&region->fid);
    else
        *registration = (struct ofi_registration){.region = region, .descriptor = fi_mr_desc(region)};
    return -error;
}

int provider_register_user_buffer(struct ofi_provider *provider, struct ofi_domain *domain,
                                  const void *memory, size_t bytes, uint64_t access,
                                  struct ofi_registration *registration)
{
    *registration = (struct ofi_registration){0};
    if (bytes > provider->user_budget && provider_has_mr_mode(provider, FI_MR_LOCAL))
        return FI_ENOMEM;
    int error = provider_register(provider, domain, memory, bytes, access, registration);
    if (!error && provider_has_mr_mode(provider, FI_MR_LOCAL)) {
        registration->budget = &provider->user_budget;
        registration->bytes = bytes;
        provider->user_budget -= bytes;
    }
    return error;
}

void provider_deregister(struct ofi_registration *registration)
{
    close_object(registration->region);
    if (registration->budget)
        *registration->budget += registration->bytes;
    *registration = (struct ofi_registration){0};
}
