#include "launcher/agent/ifhn_address.h"

#include "base/listen_address.h"
#include "launcher/common/text.h"

#include <netdb.h>

static bool take_own_address(const struct addrinfo *found, int family)
{
    for (; found; found = found->ai_next) {
        char address[ADDRESS_TEXT_BYTES];
        socket_address_format((const union socket_address *)found->ai_addr, address);
        if (found->ai_family == family && listen_address_choose(address, agent.setup.address) == 0)
            return true;
    }
    return false;
}

char *ifhn_address_choose(void)
{
    char *name = agent.setup.ifhn;
    name[sizeof agent.setup.ifhn - 1] = '\0';
    struct addrinfo *found = NULL;
    int error = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error)
        return text_format("cannot resolve ifhn=%s: %s", name, gai_strerror(error));
    bool is_own = take_own_address(found, AF_INET) || take_own_address(found, AF_INET6);
    freeaddrinfo(found);
    return is_own ? NULL : text_format("no interface has the address of ifhn=%s", name);
}
