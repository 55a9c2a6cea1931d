#include "core/init/startup.h"

#include "base/clock.h"
#include "base/host_identity.h"
#include "base/ip_address.h"
#include "base/memory.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "base/standard_descriptors.h"
#include "core/dynamic/dynamic.h"
#include "core/engine/engine.h"
#include "core/engine/frame_dispatch.h"
#include "core/engine/library_engine.h"
#include "core/init/exit_flush.h"
#include "core/init/ft_events.h"
#include "core/init/library.h"
#include "core/inject/injection.h"
#include "core/pmi/pmi.h"
#include "core/progress/progress_thread.h"
#include "core/runtime/error_detail.h"
#include "ft/service/service.h"

#include <errno.h>
#include <sched.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

struct card {
    struct member member;
    struct fabric_address fabric;
    bool oversubscribed;
};
_Static_assert(sizeof(struct card) <= PMI_MAX_ADDRESS_BYTES, "the launcher must carry it");

/* A rank that was bound to fewer processors than the host has does not share them. */
static bool is_oversubscribed(void)
{
    cpu_set_t allowed;
    bool may_be_bound = launch_info->may_be_bound || settings.bind_to != BIND_NONE;
    long processors = may_be_bound || sched_getaffinity(0, sizeof allowed, &allowed) != 0
                          ? sysconf(_SC_NPROCESSORS_ONLN)
                          : CPU_COUNT(&allowed);
    return launch_info->local_size > processors;
}

static int add_shared_memory(const struct transport_setup *setup)
{
    char reason[TRANSPORT_PROBLEM_BYTES];
    struct transport *transport = shared_transport_open(setup, reason);
    if (!transport)
        return error_detail(MPI_ERR_OTHER, "%s", reason);
    engine_add_transport(library_engine, transport);
    return MPI_SUCCESS;
}

static int add_fabric(const struct transport_setup *setup)
{
    char reason[TRANSPORT_PROBLEM_BYTES];
    struct transport *transport = fabric_transport_open(setup, &library_engine->self->contact.fabric, reason);
    if (!transport)
        return error_detail(MPI_ERR_OTHER, "%s", reason);
    engine_add_transport(library_engine, transport);
    exit_flush_enable();
    return MPI_SUCCESS;
}

static int open_engine(bool oversubscribed)
{
    /* Longer than the verdict on a partition takes, and than TCP pauses after a cut that is no failure. */
    enum { STALL_FAILURE_TIMEOUTS = 4 };
    struct engine_setup setup = {.self = {.id = launch_info->self,
                                          .key = launch_info->key,
                                          .host = launch_info->host,
                                          .oversubscribed = oversubscribed},
                                 .world_size = launch_info->size,
                                 .clock = &system_clock,
                                 .random_source = &system_random_source,
                                 .channel_lost = ft_events_channel_lost};
    struct transport_setup transport_setup = {
        .self = launch_info->self,
        .key = launch_info->key,
        .host = launch_info->host,
        .events = &frame_dispatch_events,
        .listen_address = launch_info->listen_address,
        .oversubscribed = oversubscribed,
        .timeout = settings.failure_timeout == NEVER ? 0 : STALL_FAILURE_TIMEOUTS * settings.failure_timeout};
    int error = engine_open(library_engine, &setup);
    if (!error)
        error = progress_thread_start(library_progress);
    if (!error && settings.transport == TRANSPORT_AUTO)
        error = add_shared_memory(&transport_setup);
    if (!error &&
        (settings.transport == TRANSPORT_OFI || launch_info->may_span_hosts || settings.interface[0]))
        error = add_fabric(&transport_setup);
    return error;
}

static int open_listeners(struct card *card)
{
    card->oversubscribed = is_oversubscribed();
    int error = open_engine(card->oversubscribed);
    if (error)
        return error;
    card->fabric = library_engine->self->contact.fabric;
    error =
        service_open(launch_info->listen_address, launch_info->host, launch_info->size == 1, &card->member);
    if (error == EADDRNOTAVAIL)
        return error_detail(MPI_ERR_OTHER, "cannot listen on %s: no interface that is up has this address",
                            launch_info->listen_address);
    return error ? error_detail(MPI_ERR_OTHER, "cannot listen on %s: %s", launch_info->listen_address,
                                limit_explain(error, LIMIT_DESCRIPTOR, 0).text)
                 : MPI_SUCCESS;
}

static int meet_world(const struct card *cards)
{
    struct member *members = memory_zeroed(launch_info->size, sizeof *members);
    for (uint32_t rank = 0; rank < launch_info->size; rank++) {
        struct card card;
        memcpy(&card, &cards[rank], sizeof card);
        struct process_id id = {launch_info->self.world, rank};
        struct process *process = process_get(library_engine, id); /* kept for good */
        process_set_contact(process, &(struct contact){id, launch_info->key, card.member.host,
                                                       card.oversubscribed, card.fabric});
        process->member = members[rank] = card.member;
        process->job = launch_info->job;
    }
    int error = ft_events_start(members);
    free(members);
    return error;
}

static int start(void)
{
    char reason[SETTINGS_PROBLEM_BYTES];
    if (!settings_load(reason))
        return error_detail(MPI_ERR_OTHER, "%s", reason);
    int error = standard_descriptors_reserve();
    if (error)
        return error_detail(MPI_ERR_OTHER, "cannot open /dev/null in place of a closed standard stream: %s",
                            limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    if (sodium_init() < 0)
        return error_detail(MPI_ERR_OTHER, "cannot initialize libsodium");
    struct card own;
    memset(&own, 0, sizeof own);
    error = pmi_connect();
    if (!error)
        error = injection_prepare();
    if (!error)
        error = open_listeners(&own);
    if (error)
        return error;
    library_connect_chapters();
    struct card *cards = memory_zeroed(launch_info->size, sizeof *cards);
    error = pmi_exchange_addresses(&own, cards, sizeof own);
    if (!error)
        error = meet_world(cards);
    free(cards);
    return error;
}

int startup_run(void)
{
    static bool tried;
    static int error;
    if (tried)
        return error ? error_detail(error, "an earlier attempt to initialize MPI has failed") : MPI_SUCCESS;
    tried = true;
    return error = start();
}
