#include "launcher/agent/ifhn_address.h"

#include "base/listen_address.h"
#include "launcher/common/text.h"

#include <arpa/inet.h>
#include <netdb.h>

char *ifhn_address_choose(void)
{
    char *name = agent.setup.ifhn;
    name[sizeof agent.setup.ifhn - 1] = '\0';
    struct addrinfo *found = NULL;
    int error = getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found);
    if (error)
        return text_format("cannot resolve ifhn=%s: %s", name, gai_strerror(error));
    bool is_own = false;
    for (const struct addrinfo *entry = found; entry && !is_own; entry = entry->ai_next) {
        char address[ADDRESS_TEXT_BYTES];
        inet_ntop(AF_INET, &((const struct sockaddr_in *)entry->ai_addr)->sin_addr, address, sizeof address);
        is_own = listen_address_choose(address, agent.setup.address) == 0;
    }
    freeaddrinfo(found);
    return is_own ? NULL : text_format("no interface has the address of ifhn=%s", name);
}
