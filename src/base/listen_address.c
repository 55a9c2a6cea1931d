#include "base/listen_address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ADDRESS_BITS = 32 };

/* Leaves the name empty if there is no default route. */
static void find_default_route(char name[IF_NAMESIZE])
{
    name[0] = '\0';
    FILE *routes = fopen("/proc/net/route", "re");
    if (!routes)
        return;
    char line[256];
    while (!name[0] && fgets(line, sizeof line, routes)) {
        char *rest = NULL;
        const char *device = strtok_r(line, "\t ", &rest);
        const char *destination = strtok_r(NULL, "\t ", &rest);
        if (destination && strcmp(destination, "00000000") == 0)
            snprintf(name, IF_NAMESIZE, "%s", device);
    }
    fclose(routes);
}

static bool in_network(struct in_addr address, const char *network)
{
    char base_text[INET_ADDRSTRLEN];
    size_t length = strcspn(network, "/");
    if (length >= sizeof base_text)
        return false;
    snprintf(base_text, sizeof base_text, "%.*s", (int)length, network);
    struct in_addr base;
    if (inet_pton(AF_INET, base_text, &base) != 1)
        return false;
    unsigned long bits = ADDRESS_BITS;
    if (network[length]) {
        char *end = NULL;
        bits = strtoul(network + length + 1, &end, 10);
        if (*end || end == network + length + 1 || bits > ADDRESS_BITS)
            return false;
    }
    return bits == 0 || ntohl(address.s_addr ^ base.s_addr) >> (ADDRESS_BITS - bits) == 0;
}

/* The place in the list of the first item that names the interface or holds its address, or -1. */
static int find_in_list(const char *list, const char *name, struct in_addr address)
{
    for (int place = 0;; place++) {
        char item[ADDRESS_TEXT_BYTES];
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

static int rate(const struct ifaddrs *entry, struct in_addr address, const char *requested,
                const char *default_route)
{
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

int listen_address_choose(const char *interface, char address[ADDRESS_TEXT_BYTES])
{
    struct ifaddrs *list = NULL;
    if (getifaddrs(&list) != 0)
        return errno;
    char routed[IF_NAMESIZE];
    find_default_route(routed);
    int best = UNSUITABLE;
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
        if (!entry->ifa_addr || entry->ifa_addr->sa_family != AF_INET || !(entry->ifa_flags & IFF_UP))
            continue;
        struct in_addr own = ((const struct sockaddr_in *)entry->ifa_addr)->sin_addr;
        int suitability = rate(entry, own, interface, routed);
        if (suitability > best) {
            best = suitability;
            inet_ntop(AF_INET, &own, address, ADDRESS_TEXT_BYTES);
        }
    }
    freeifaddrs(list);
    return best == UNSUITABLE ? ENODEV : 0;
}
