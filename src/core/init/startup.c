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
#include "core/pmi/launch_info.h"
#include "core/pmi/pmix_client.h"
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
_Static_assert(sizeof(struct card) <= sizeof(struct link_card), "a card travels as the launcher's");

static int introduce_without_mpiexec(struct link_welcome *welcome)
{
    *welcome = (struct link_welcome){.size = 1, .local_size = 1, .universe_size = 1, .host_count = 1};
    randombytes_buf(&welcome->key, sizeof welcome->key);
    randombytes_buf(&welcome->job, sizeof welcome->job);
    welcome->self.world = welcome->job |= 1;
    int error = home.starter == STARTED_BY_PMIX ? pmix_client_connect(welcome) : MPI_SUCCESS;
    if (error)
        return error;
    welcome->epoch = clock_now();
    welcome->host = host_identity("");
    gethostname(welcome->host_name, sizeof welcome->host_name - 1);
    bool stays_local = welcome->host_count == 1 && !settings.interface[0];
    if (stays_local) {
        snprintf(welcome->address, sizeof welcome->address, "127.0.0.1");
        return MPI_SUCCESS;
    }
    errno = 0;
    if (address_choose(settings.interface, welcome->address))
        return MPI_SUCCESS;
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
        return error_detail(MPI_ERR_OTHER, "cannot list the network interfaces: %s",
                            limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    if (!settings.interface[0])
        return error_detail(MPI_ERR_OTHER, "no network interface of %s is up", welcome->host_name);
    return error_detail(MPI_ERR_OTHER, "no interface of %s matches EXEUNT_INTERFACE, which is '%s'",
                        welcome->host_name, settings.interface);
}

static int introduce(void)
{
    int link = link_connect(&home.welcome);
    if (link == LINK_FAILED)
        return error_detail(MPI_ERR_OTHER, "cannot connect to mpiexec: %s",
                            limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    /* A program that a rank runs inherits the rank's environment, but is a job of its own. */
    home.starter = link >= 0                                         ? STARTED_BY_MPIEXEC
                   : link == LINK_ABSENT && pmix_client_is_present() ? STARTED_BY_PMIX
                                                                     : STARTED_ALONE;
    home.link = link;
    return link >= 0 ? MPI_SUCCESS : introduce_without_mpiexec(&home.welcome);
}

/* A rank that was bound to fewer processors than the host has does not share them. */
static bool is_oversubscribed(void)
{
    cpu_set_t allowed;
    bool may_be_bound = home.starter == STARTED_BY_PMIX || settings.bind_to != BIND_NONE;
    long processors = may_be_bound || sched_getaffinity(0, sizeof allowed, &allowed) != 0
                          ? sysconf(_SC_NPROCESSORS_ONLN)
                          : CPU_COUNT(&allowed);
    return home.welcome.local_size > processors;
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
    const struct link_welcome *welcome = &home.welcome;
    struct engine_setup setup = {.self = {.id = welcome->self,
                                          .key = welcome->key,
                                          .host = welcome->host,
                                          .oversubscribed = oversubscribed},
                                 .world_size = welcome->size,
                                 .clock = &system_clock,
                                 .random_source = &system_random_source,
                                 .channel_lost = ft_events_channel_lost};
    struct transport_setup transport_setup = {
        .self = welcome->self,
        .key = welcome->key,
        .host = welcome->host,
        .events = &frame_dispatch_events,
        .listen_address = welcome->address,
        .oversubscribed = oversubscribed,
        .timeout = settings.failure_timeout == NEVER ? 0 : STALL_FAILURE_TIMEOUTS * settings.failure_timeout};
    int error = engine_open(library_engine, &setup);
    if (!error)
        error = progress_thread_start(library_progress);
    if (!error && settings.transport == TRANSPORT_AUTO)
        error = add_shared_memory(&transport_setup);
    if (!error && (settings.transport == TRANSPORT_OFI || welcome->host_count > 1 || settings.interface[0]))
        error = add_fabric(&transport_setup);
    return error;
}

static int open_listeners(struct card *card)
{
    const struct link_welcome *welcome = &home.welcome;
    card->oversubscribed = is_oversubscribed();
    int error = open_engine(card->oversubscribed);
    if (error)
        return error;
    card->fabric = library_engine->self->contact.fabric;
    error = service_open(welcome->address, welcome->host, welcome->size == 1, &card->member);
    if (error == EADDRNOTAVAIL)
        return error_detail(MPI_ERR_OTHER, "cannot listen on %s: no interface that is up has this address",
                            welcome->address);
    return error ? error_detail(MPI_ERR_OTHER, "cannot listen on %s: %s", welcome->address,
                                limit_explain(error, LIMIT_DESCRIPTOR, 0).text)
                 : MPI_SUCCESS;
}

static int exchange(const struct link_card *own, struct link_card *all)
{
    all[0] = *own;
    if (home.starter == STARTED_BY_PMIX)
        return pmix_client_exchange(own, all, home.welcome.size);
    if (home.starter != STARTED_BY_MPIEXEC || link_exchange(home.link, own, all, home.welcome.size))
        return MPI_SUCCESS;
    if (link_means_closed(errno))
        _exit(EXIT_FAILURE); /* the job is being ended, and mpiexec has the last word */
    return error_detail(MPI_ERR_OTHER, "cannot exchange addresses through mpiexec: %s",
                        limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
}

static int meet_world(const struct link_card *cards)
{
    const struct link_welcome *welcome = &home.welcome;
    struct member *members = memory_zeroed(welcome->size, sizeof *members);
    for (uint32_t rank = 0; rank < welcome->size; rank++) {
        struct card card;
        memcpy(&card, &cards[rank], sizeof card);
        struct process_id id = {welcome->self.world, rank};
        struct process *process = process_get(library_engine, id); /* kept for good */
        process_set_contact(
            process, &(struct contact){id, welcome->key, card.member.host, card.oversubscribed, card.fabric});
        process->member = members[rank] = card.member;
        process->job = welcome->job;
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
    union {
        struct link_card bytes;
        struct card card;
    } own = {0};
    error = introduce();
    if (!error)
        error = injection_prepare();
    if (!error)
        error = open_listeners(&own.card);
    if (error)
        return error;
    library_connect_chapters();
    struct link_card *cards = memory_zeroed(home.welcome.size, sizeof *cards);
    error = exchange(&own.bytes, cards);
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
