/* Which of this machine's IP addresses a job listens on. Any thread may call this. */
#pragma once

#include "base/socket_address.h"

/* Writes a numeric address. `interface` is a name (eth0), an address, or a network (10.1.0.0/16, fd00::/64),
 * or a list of them between commas, of which the first that matches is taken. If it is "", the choice is the
 * address of the default route, else the first that is not loopback, else loopback. A list after ^ is left
 * out of that choice. Returns 0, ENODEV if no interface that is up matches, or the errno value with which
 * listing them failed.
 *
 * IPv6 is taken only if the list prefers it, or IPv4 has nothing but loopback. Its link-local addresses
 * never are, since another host cannot use one without naming an interface of its own. */
int listen_address_choose(const char *interface, char address[ADDRESS_TEXT_BYTES]);
