#include "core/init/fabric_choice.h"

#include "base/fast_network.h"
#include "base/settings.h"
#include "core/dynamic/port.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"
#include "transport/ofi/ofi_transport.h"
#include "transport/ofi/provider_list.h"

#include <assert.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>

enum network { FAST, USUAL, NETWORK_COUNT };

/* The places of the vote. All but the two of the subnet get the lowest rank that lacks something. */
enum {
    LACKS_IPV4,
    LACKS_IPV6,
    LACKS_FAST_NETWORK,
    LEAST_SUBNET,
    INVERSE_OF_GREATEST_SUBNET,
    LACKS_FIRST_OFFER, /* then one for each provider on each network */
    MAX_OFFERS = PMI_VOTE_NUMBERS - LACKS_FIRST_OFFER,
};
#define NOBODY UINT32_MAX

struct choice {
    const char *requested;
    bool follows_parent;
    enum network preferred;
    bool has_fast_network;
    struct fast_network fast;
    const char *addresses[NETWORK_COUNT];
    struct provider_offer offers[MAX_OFFERS]; /* this host's, by place_of; `kind` is NULL where it has none */
    char problem[TRANSPORT_PROBLEM_BYTES];    /* why this host lacks one, if that is known */
    uint32_t vote[PMI_VOTE_NUMBERS];
};

static size_t place_of(const struct provider_kind *kind, enum network network)
{
    return (size_t)(kind - provider_kinds) * NETWORK_COUNT + network;
}

static uint32_t first_to_lack(const struct choice *choice, const struct provider_kind *kind,
                              enum network network)
{
    return choice->vote[LACKS_FIRST_OFFER + place_of(kind, network)];
}

static void follow_parent(struct choice *choice)
{
    struct port_address port;
    if (!launch_info->parent_port || port_parse_name(launch_info->parent_port, &port) != MPI_SUCCESS)
        return;
    const struct contact *parent = &port.owner.contact;
    if (!parent->provider || parent->provider > provider_kind_count)
        return;
    choice->follows_parent = true;
    choice->requested = provider_kinds[parent->provider - 1].name;
    choice->preferred = parent->uses_fast_network ? FAST : USUAL;
}

/* libfabric also lists an adapter that this process cannot use, as under a low ulimit -l. Unless the user has
 * asked for it, the job then goes on without. */
static bool can_open(struct choice *choice, const struct provider_offer *offer, struct transport_setup setup)
{
    if (!offer->kind->uses_adapter || provider_is_asked_for(offer->kind, choice->requested))
        return true;
    /* An adapter's provider answers for loopback with an address on its network. */
    if (strcmp(offer->listen_address, "127.0.0.1") == 0 || strcmp(offer->listen_address, "::1") == 0)
        return false;
    struct fabric_address address;
    setup.provider = offer->kind->name;
    setup.listen_address = offer->listen_address;
    struct transport *trial = ofi_transport_open(&setup, &address, choice->problem);
    if (trial)
        trial->operations->close(trial);
    return trial != NULL;
}

static size_t list_offers(const struct choice *choice, const char *requested, struct provider_offer *offers,
                          char *problem)
{
    /* The usual address is first, since a provider that has addresses of its own is listed with the first. */
    const char *addresses[] = {choice->addresses[USUAL], choice->addresses[FAST]};
    return provider_list(requested, addresses, choice->has_fast_network ? 2 : 1, offers, MAX_OFFERS, problem);
}

static void find_offers(struct choice *choice, const struct transport_setup *setup)
{
    choice->has_fast_network = !settings.interface[0] && launch_info->may_span_hosts &&
                               fast_network_find(setup->listen_address, &choice->fast);
    choice->addresses[USUAL] = setup->listen_address;
    choice->addresses[FAST] = choice->fast.address;
    struct provider_offer listed[MAX_OFFERS];
    size_t count = list_offers(choice, choice->requested, listed, choice->problem);
    for (const struct provider_offer *offer = listed; offer < listed + count; offer++) {
        enum network network = offer->listen_address == choice->addresses[FAST] ? FAST : USUAL;
        if (can_open(choice, offer, *setup))
            choice->offers[place_of(offer->kind, network)] = *offer;
    }
}

static uint32_t own_rank_unless(bool has)
{
    return has ? NOBODY : launch_info->self.rank;
}

static int vote(struct choice *choice)
{
    bool is_ipv6 = strchr(choice->addresses[USUAL], ':') != NULL;
    choice->vote[LACKS_IPV4] = own_rank_unless(!is_ipv6);
    choice->vote[LACKS_IPV6] = own_rank_unless(is_ipv6);
    choice->vote[LACKS_FAST_NETWORK] = own_rank_unless(choice->has_fast_network);
    choice->vote[LEAST_SUBNET] = choice->fast.subnet;
    choice->vote[INVERSE_OF_GREATEST_SUBNET] = ~choice->fast.subnet;
    for (size_t place = 0; place < MAX_OFFERS; place++)
        choice->vote[LACKS_FIRST_OFFER + place] = own_rank_unless(choice->offers[place].kind != NULL);
    int error = launch_info->may_span_hosts ? pmi_vote(choice->vote) : MPI_SUCCESS;
    if (!error && choice->vote[LACKS_IPV4] != NOBODY && choice->vote[LACKS_IPV6] != NOBODY)
        return error_detail(
            MPI_ERR_OTHER,
            "rank %u listens on IPv4 and rank %u on IPv6; name a network that all hosts have with "
            "--interface or EXEUNT_INTERFACE",
            choice->vote[LACKS_IPV6], choice->vote[LACKS_IPV4]);
    return error;
}

/* Nothing shows that there is a route between two subnets. */
static bool is_fast_network_shared(const struct choice *choice)
{
    return choice->vote[LACKS_FAST_NETWORK] == NOBODY &&
           choice->vote[LEAST_SUBNET] == ~choice->vote[INVERSE_OF_GREATEST_SUBNET];
}

/* NULL if the ranks have none in common. */
static const struct provider_offer *best_common_offer(const struct choice *choice)
{
    const enum network networks[] = {choice->preferred, choice->preferred == FAST ? USUAL : FAST};
    for (const struct provider_kind *kind = provider_kinds; kind < provider_kinds + provider_kind_count;
         kind++)
        for (size_t i = 0; i < array_length(networks); i++)
            if (first_to_lack(choice, kind, networks[i]) == NOBODY &&
                (networks[i] == USUAL || is_fast_network_shared(choice)))
                return &choice->offers[place_of(kind, networks[i])];
    return NULL;
}

static bool is_offered_here(const struct choice *choice, const struct provider_kind *kind)
{
    return choice->offers[place_of(kind, FAST)].kind || choice->offers[place_of(kind, USUAL)].kind;
}

static uint32_t first_to_lack_provider(const struct choice *choice, const struct provider_kind *kind)
{
    return first_to_lack(choice, kind, is_fast_network_shared(choice) ? FAST : USUAL);
}

static int explain_disagreement(const struct choice *choice)
{
    const struct provider_kind *kind = provider_kinds;
    while (kind < provider_kinds + provider_kind_count && !is_offered_here(choice, kind))
        kind++;
    if (kind == provider_kinds + provider_kind_count)
        return error_detail(MPI_ERR_OTHER, "%s%s",
                            choice->follows_parent ? "the parent's provider is missing: " : "",
                            choice->problem);
    uint32_t lacking = first_to_lack(choice, kind, USUAL);
    if (!choice->offers[place_of(kind, USUAL)].kind && !is_fast_network_shared(choice))
        return error_detail(
            MPI_ERR_OTHER,
            "%.100s has the provider %s only on %s, whose subnet some rank is not in; if there is a "
            "route, name the network with --interface",
            launch_info->host_name, kind->name, choice->fast.interface);
    if (!choice->offers[place_of(kind, USUAL)].kind)
        lacking = first_to_lack(choice, kind, FAST);
    return error_detail(MPI_ERR_OTHER,
                        "the ranks have no provider in common: %.100s has %s, but rank %u does not",
                        launch_info->host_name, kind->name, lacking);
}

/* The report. Rank 0 gives the outcome; the first rank that lacks something better says so. */

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pmi_print(text);
}

static void report_network(const struct choice *choice, const struct provider_offer *chosen)
{
    if (chosen->listen_address == choice->addresses[FAST])
        say("fabric: %s is preferred to the default route, because it %s", choice->fast.interface,
            choice->fast.merit);
    else if (settings.interface[0])
        say("fabric: the network is that of --interface %.200s", settings.interface);
    else if (!choice->has_fast_network)
        say("fabric: %.200s has no faster network", launch_info->host_name);
    else if (choice->vote[LACKS_FAST_NETWORK] != NOBODY)
        say("fabric: %s %s, but rank %u has no such network", choice->fast.interface, choice->fast.merit,
            choice->vote[LACKS_FAST_NETWORK]);
    else if (!is_fast_network_shared(choice))
        say("fabric: %s %s, but the hosts are in different subnets there; if they have routes to each other, "
            "give "
            "--interface %s",
            choice->fast.interface, choice->fast.merit, choice->fast.interface);
}

static void report_better_providers(const struct choice *choice, const struct provider_kind *chosen)
{
    for (const struct provider_kind *kind = provider_kinds; kind < chosen; kind++) {
        struct provider_offer offers[MAX_OFFERS];
        char problem[TRANSPORT_PROBLEM_BYTES];
        if (!provider_is_eligible(kind, choice->requested)) {
            bool is_news = launch_info->self.rank == 0 && kind->support == PROVIDER_NEVER_RUN;
            if (is_news && list_offers(choice, kind->name, offers, problem))
                say("fabric: %s is there too, but has never been tested; --provider %s takes it", kind->name,
                    kind->name);
        } else if (first_to_lack_provider(choice, kind) == launch_info->self.rank) {
            say("fabric: %s is not used, because %.200s lacks it%s%s", kind->name, launch_info->host_name,
                choice->problem[0] ? ": " : "", choice->problem);
        }
    }
}

static void report(const struct choice *choice, const struct provider_offer *chosen)
{
    const char *reason = "it is the best that all ranks have";
    if (choice->follows_parent)
        reason = "the parent of this world uses it";
    else if (provider_is_asked_for(chosen->kind, choice->requested))
        reason = choice->requested[0] ? "--provider names it" : "FI_PROVIDER names it";
    if (launch_info->self.rank == 0) {
        say("fabric: the provider is %s, on %s (%s), because %s", chosen->kind->name, chosen->device,
            chosen->listen_address, reason);
        if (!chosen->kind->has_own_addresses)
            report_network(choice, chosen);
    }
    report_better_providers(choice, chosen->kind);
}

int fabric_choice_make(struct transport_setup *setup, struct contact *own)
{
    static struct choice choice;
    assert(provider_kind_count * NETWORK_COUNT <= MAX_OFFERS);
    choice.requested = settings.provider;
    follow_parent(&choice);
    find_offers(&choice, setup);
    int error = vote(&choice);
    if (error)
        return error;
    const struct provider_offer *chosen = best_common_offer(&choice);
    if (!chosen)
        return explain_disagreement(&choice);
    if (settings.report_fabric)
        report(&choice, chosen);
    if (chosen->kind->support == PROVIDER_NEVER_RUN && launch_info->self.rank == 0 && !choice.follows_parent)
        say("warning: Exeunt has never been tested with the provider %s", chosen->kind->name);
    setup->provider = chosen->kind->name;
    setup->listen_address = chosen->listen_address;
    own->provider = (uint8_t)(chosen->kind - provider_kinds + 1);
    own->uses_fast_network = chosen->listen_address == choice.addresses[FAST];
    return MPI_SUCCESS;
}

void fabric_choice_report_none(void)
{
    if (settings.report_fabric && launch_info->self.rank == 0)
        say("fabric: none, because all ranks are on one host and share memory");
}

int fabric_choice_check_peer(const struct contact *own, const struct contact *peer)
{
    if (!own->provider || !peer->provider || own->provider == peer->provider)
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_OTHER,
                        "the ranks have no provider in common: this one uses %s, and rank %u %s",
                        provider_kinds[own->provider - 1].name, (unsigned)peer->id.rank,
                        provider_kinds[peer->provider - 1].name);
}
