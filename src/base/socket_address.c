#include "base/socket_address.h"

#include <arpa/inet.h>
#include <string.h>

enum { MAPPED_PREFIX_BYTES = 12 };

static bool is_ipv4(const union socket_address *address)
{
    return address->any.sa_family == AF_INET;
}

bool socket_address_parse(const char *text, uint16_t port, union socket_address *address)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, text, &v4) == 1)
        *address = (union socket_address){.v4 = {.sin_family = AF_INET, .sin_port = port, .sin_addr = v4}};
    else if (inet_pton(AF_INET6, text, &v6) == 1)
        *address = socket_address_of(&v6, port);
    else
        return false;
    return true;
}

void socket_address_format(const union socket_address *address, char text[ADDRESS_TEXT_BYTES])
{
    if (is_ipv4(address))
        inet_ntop(AF_INET, &address->v4.sin_addr, text, ADDRESS_TEXT_BYTES);
    else
        inet_ntop(AF_INET6, &address->v6.sin6_addr, text, ADDRESS_TEXT_BYTES);
}

socklen_t socket_address_length(const union socket_address *address)
{
    return is_ipv4(address) ? sizeof address->v4 : sizeof address->v6;
}

uint16_t socket_address_port(const union socket_address *address)
{
    return is_ipv4(address) ? address->v4.sin_port : address->v6.sin6_port;
}

struct in6_addr socket_address_ip(const union socket_address *address)
{
    if (!is_ipv4(address))
        return address->v6.sin6_addr;
    struct in6_addr mapped = {.s6_addr = {[MAPPED_PREFIX_BYTES - 2] = 0xff, 0xff}};
    memcpy(&mapped.s6_addr[MAPPED_PREFIX_BYTES], &address->v4.sin_addr, sizeof address->v4.sin_addr);
    return mapped;
}

union socket_address socket_address_of(const struct in6_addr *ip, uint16_t port)
{
    if (!IN6_IS_ADDR_V4MAPPED(ip))
        return (union socket_address){.v6 = {.sin6_family = AF_INET6, .sin6_port = port, .sin6_addr = *ip}};
    union socket_address address = {.v4 = {.sin_family = AF_INET, .sin_port = port}};
    memcpy(&address.v4.sin_addr, &ip->s6_addr[MAPPED_PREFIX_BYTES], sizeof address.v4.sin_addr);
    return address;
}
