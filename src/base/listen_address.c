#include "base/listen_address.h"

#include <errno.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <net/route.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { IPV4_BITS = 32, IPV6_BITS = 128, MAX_ROUTE_COLUMNS = 10 };

/* A table of routes under /proc, and which of its columns say what. */
struct route_table {
    const char *path;
    int device, mask, flags;
};

static const struct route_table ipv4_routes = {"/proc/net/route", .device = 0, .mask = 7, .flags = 3};
static const struct route_table ipv6_routes = {"/proc/net/ipv6_route", .device = 9, .mask = 1, .flags = 8};

/* Leaves the name empty if there is no default route. */
static void find_default_route(const struct route_table *table, char name[IF_NAMESIZE])
{
    name[0] = '\0';
    FILE *routes = fopen(table->path, "re");
    if (!routes)
        return;
    char line[256];
    while (!name[0] && fgets(line, sizeof line, routes)) {
        const char *columns[MAX_ROUTE_COLUMNS];
        char *rest = NULL;
        for (int i = 0; i < MAX_ROUTE_COLUMNS; i++) {
            const char *word = strtok_r(i ? NULL : line, "\t \n", &rest);
            columns[i] = word ? word : "";
        }
        bool is_default = strspn(columns[table->mask], "0") == strlen(columns[table->mask]);
        /* IPv6 always has a last route, which rejects what no other has taken. */
        if (is_default && !(strtoul(columns[table->flags], NULL, 16) & RTF_REJECT))
            snprintf(name, IF_NAMESIZE, "%s", columns[table->device]);
    }
    fclose(routes);
}

static bool have_same_prefix(struct in6_addr one, struct in6_addr other, unsigned long bits)
{
    for (unsigned long bit = 0; bit < bits; bit++)
        if ((one.s6_addr[bit / CHAR_BIT] ^ other.s6_addr[bit / CHAR_BIT]) & 0x80 >> bit % CHAR_BIT)
            return false;
    return true;
}

static bool in_network(const union socket_address *address, const char *network)
{
    char base_text[ADDRESS_TEXT_BYTES];
    size_t length = strcspn(network, "/");
    if (length >= sizeof base_text)
        return false;
    snprintf(base_text, sizeof base_text, "%.*s", (int)length, network);
    union socket_address base;
    if (!socket_address_parse(base_text, 0, &base) || base.any.sa_family != address->any.sa_family)
        return false;
    unsigned long all_bits = base.any.sa_family == AF_INET ? IPV4_BITS : IPV6_BITS;
    unsigned long bits = all_bits;
    if (network[length]) {
        char *end = NULL;
        bits = strtoul(network + length + 1, &end, 10);
        if (*end || end == network + length + 1 || bits > all_bits)
            return false;
    }
    return have_same_prefix(socket_address_ip(address), socket_address_ip(&base),
                            IPV6_BITS - all_bits + bits);
}

/* The place in the list of the first item that names the interface or holds its address, or -1. */
static int find_in_list(const char *list, const char *name, const union socket_address *address)
{
    for (int place = 0;; place++) {
        char item[ADDRESS_TEXT_BYTES + sizeof "/128"];
        size_t length = strcspn(list, ",");
        snprintf(item, sizeof item, "%.*s", (int)length, list);
        if (strcmp(item, name) == 0 || in_network(address, item))
            return place;
        if (!list[length])
            return -1;
        list += length + 1;
    }
}

/* How well an address suits; the greater the better. */
enum { UNSUITABLE, LOOPBACK, ORDINARY, ON_DEFAULT_ROUTE, FIRST_REQUESTED = INT_MAX };

static int rate(const struct ifaddrs *entry, const union socket_address *address, const char *requested,
                const char *default_route)
{
    if (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))
        return UNSUITABLE;
    bool excludes = requested[0] == '^';
    int place = find_in_list(excludes ? requested + 1 : requested, entry->ifa_name, address);
    if (requested[0] && !excludes)
        return place >= 0 ? FIRST_REQUESTED - place : UNSUITABLE;
    if (place >= 0)
        return UNSUITABLE;
    bool has_default_route = strcmp(entry->ifa_name, default_route) == 0;
    if (entry->ifa_flags & IFF_LOOPBACK)
        return has_default_route ? ORDINARY : LOOPBACK;
    return has_default_route ? ON_DEFAULT_ROUTE : ORDINARY;
}

/* Writes an address of the family if it suits better than `best`, and returns how well the best now suits. */
static int improve(const struct ifaddrs *list, sa_family_t family, const char *requested, int best,
                   char address[ADDRESS_TEXT_BYTES])
{
    char routed[IF_NAMESIZE];
    find_default_route(family == AF_INET ? &ipv4_routes : &ipv6_routes, routed);
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
        if (!entry->ifa_addr || entry->ifa_addr->sa_family != family || !(entry->ifa_flags & IFF_UP))
            continue;
        const union socket_address *own = (const union socket_address *)entry->ifa_addr;
        int suitability = rate(entry, own, requested, routed);
        if (suitability > best) {
            best = suitability;
            socket_address_format(own, address);
        }
    }
    return best;
}

int listen_address_choose(const char *interface, char address[ADDRESS_TEXT_BYTES])
{
    struct ifaddrs *list = NULL;
    if (getifaddrs(&list) != 0)
        return errno;
    int best = improve(list, AF_INET, interface, UNSUITABLE, address);
    if (best != ORDINARY)
        best = improve(list, AF_INET6, interface, best, address);
    freeifaddrs(list);
    return best == UNSUITABLE ? ENODEV : 0;
}
