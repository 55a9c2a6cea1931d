#include "base/fast_network.h"

#include <glob.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if_arp.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum link_class { LINK_ORDINARY, LINK_RDMA, LINK_INFINIBAND };

struct link_quality {
    enum link_class link_class;
    long megabits; /* per second; 0 if unknown */
};

/* Empty if it cannot be read. */
static void read_line(const char *path, char *line, int room)
{
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, room, file))
        line[0] = '\0';
    line[strcspn(line, "\n")] = '\0';
    if (file)
        fclose(file);
}

static long read_attribute(const char *interface, const char *name)
{
    char path[PATH_MAX], text[32];
    snprintf(path, sizeof path, "/sys/class/net/%s/%s", interface, name);
    read_line(path, text, sizeof text);
    return strtol(text, NULL, 10);
}

static bool has_attribute(const char *interface, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/sys/class/net/%s/%s", interface, name);
    return access(path, F_OK) == 0;
}

/* A port of RoCE names its interface, also if that is a bond or the RDMA device is made in software. */
static bool is_interface_of_rdma_port(const char *interface)
{
    glob_t ports;
    if (glob("/sys/class/infiniband/*/ports/*/gid_attrs/ndevs/0", GLOB_NOSORT, NULL, &ports) != 0)
        return false;
    bool is_found = false;
    for (size_t i = 0; i < ports.gl_pathc && !is_found; i++) {
        char name[IF_NAMESIZE + 1];
        read_line(ports.gl_pathv[i], name, sizeof name);
        is_found = strcmp(name, interface) == 0;
    }
    globfree(&ports);
    return is_found;
}

static struct link_quality quality_of(const char *interface)
{
    struct link_quality quality = {LINK_ORDINARY, 0};
    if (read_attribute(interface, "type") == ARPHRD_INFINIBAND)
        quality.link_class = LINK_INFINIBAND;
    else if (has_attribute(interface, "device/infiniband") || is_interface_of_rdma_port(interface))
        quality.link_class = LINK_RDMA;
    /* The bridges of containers claim a speed too, and lead to no other host. */
    bool is_physical = has_attribute(interface, "device") || has_attribute(interface, "bonding");
    long megabits = is_physical ? read_attribute(interface, "speed") : 0;
    quality.megabits = megabits > 0 ? megabits : 0;
    return quality;
}

static bool is_better(struct link_quality one, struct link_quality other)
{
    if (one.link_class != other.link_class)
        return one.link_class > other.link_class;
    return other.megabits && one.megabits > other.megabits;
}

static const union socket_address *usable_address(const struct ifaddrs *entry)
{
    const union socket_address *address = (const union socket_address *)entry->ifa_addr;
    if (!address || !entry->ifa_netmask || !(entry->ifa_flags & IFF_RUNNING))
        return NULL;
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr) ? NULL : address;
    return address->any.sa_family == AF_INET ? address : NULL;
}

static struct in6_addr subnet_of(const struct ifaddrs *entry)
{
    struct in6_addr subnet = socket_address_ip((const union socket_address *)entry->ifa_addr);
    struct in6_addr mask = socket_address_ip((const union socket_address *)entry->ifa_netmask);
    for (size_t i = 0; i < sizeof subnet.s6_addr; i++)
        subnet.s6_addr[i] &= mask.s6_addr[i];
    return subnet;
}

/* Hosts list their interfaces in different orders, and must still pick the same of two equal networks. Mapped
 * addresses sort before those of IPv6. */
static bool has_lower_subnet(const struct ifaddrs *one, const struct ifaddrs *other)
{
    struct in6_addr subnets[] = {subnet_of(one), subnet_of(other)};
    return memcmp(&subnets[0], &subnets[1], sizeof *subnets) < 0;
}

static const struct ifaddrs *find_entry(const struct ifaddrs *list, const char *address)
{
    for (; list; list = list->ifa_next) {
        char text[ADDRESS_TEXT_BYTES] = "";
        if (usable_address(list))
            socket_address_format(usable_address(list), text);
        if (strcmp(text, address) == 0)
            return list;
    }
    return NULL;
}

static void describe(const struct ifaddrs *entry, const char *merit, struct fast_network *network)
{
    struct in6_addr subnet = subnet_of(entry);
    uint32_t digest[crypto_generichash_BYTES_MIN / sizeof(uint32_t)];
    crypto_generichash((uint8_t *)digest, sizeof digest, subnet.s6_addr, sizeof subnet, NULL, 0);
    *network = (struct fast_network){.subnet = digest[0], .merit = merit};
    snprintf(network->interface, sizeof network->interface, "%s", entry->ifa_name);
    socket_address_format(usable_address(entry), network->address);
}

static bool find_better(const struct ifaddrs *list, struct link_quality usual, struct fast_network *network)
{
    static const char *const merits[] = {[LINK_RDMA] = "has RDMA", [LINK_INFINIBAND] = "is InfiniBand"};
    const struct ifaddrs *best = NULL;
    struct link_quality best_quality = usual;
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
        struct link_quality quality = usable_address(entry) ? quality_of(entry->ifa_name) : usual;
        if (!is_better(quality, usual) || is_better(best_quality, quality))
            continue;
        if (!best || is_better(quality, best_quality) || has_lower_subnet(entry, best)) {
            best = entry;
            best_quality = quality;
        }
    }
    if (!best)
        return false;
    bool is_same_class = best_quality.link_class == usual.link_class;
    describe(best, is_same_class ? "has the fastest link" : merits[best_quality.link_class], network);
    return true;
}

bool fast_network_find(const char *usual_address, struct fast_network *network)
{
    struct ifaddrs *list = NULL;
    if (getifaddrs(&list) != 0)
        return false;
    const struct ifaddrs *usual = find_entry(list, usual_address);
    /* A job that listens on loopback is to stay on this machine. */
    bool is_found = usual && !(usual->ifa_flags & IFF_LOOPBACK) &&
                    find_better(list, quality_of(usual->ifa_name), network);
    freeifaddrs(list);
    return is_found;
}
