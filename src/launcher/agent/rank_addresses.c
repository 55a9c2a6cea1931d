#include "launcher/agent/rank_addresses.h"

#include "base/address_table.h"
#include "launcher/agent/link_server.h"
#include "launcher/agent/rank_signals.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

void rank_addresses_deliver(uint64_t world, const char *blocks, size_t bytes)
{
    struct local_rank *child;
    DL_SEARCH_SCALAR(agent.children, child, id.world, world);
    if (!child)
        return;
    struct link_message message = {.type = LINK_PROCESS_ADDRESSES};
    struct address_table *table = address_table_build(child->world->setup.size, blocks, bytes);
    size_t copied_bytes = 0;
    int descriptor = -1;
    if (!table) {
        message.value = EPROTO;
    } else if (address_table_bytes(table) <= ADDRESS_TABLE_COPY_LIMIT) {
        copied_bytes = address_table_bytes(table);
    } else {
        int result = address_table_export(table);
        if (result < 0)
            message.value = -result;
        else
            descriptor = result;
    }
    for (; child; child = child->next) {
        if (child->id.world != world)
            continue;
        link_server_send_descriptor(child, message, table, copied_bytes, descriptor);
        if (child->state == LOCAL_RANK_INITIALIZING)
            child->state = LOCAL_RANK_INITIALIZED;
        rank_signals_on_initialized(child);
    }
    if (descriptor >= 0)
        close(descriptor);
    free(table);
}
