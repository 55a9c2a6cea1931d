/* The address of a socket, of IPv4 or IPv6. Plain values; any thread may call these. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

enum { ADDRESS_TEXT_BYTES = 48 };

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* False if the text is no numeric address. Ports are in network order, here and below. */
bool socket_address_parse(const char *text, uint16_t port, union socket_address *address);
/* Without the port. */
void socket_address_format(const union socket_address *address, char text[ADDRESS_TEXT_BYTES]);

socklen_t socket_address_length(const union socket_address *address);
uint16_t socket_address_port(const union socket_address *address);

/* One form for the IP address of either family: that of IPv4 is mapped, as ::ffff:10.0.0.1. */
struct in6_addr socket_address_ip(const union socket_address *address);
union socket_address socket_address_of(const struct in6_addr *ip, uint16_t port);
