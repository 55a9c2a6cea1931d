#include "core/engine/transport_selection.h"

#include "core/engine/engine_state.h"

struct transport *transport_select(const struct engine *engine, const struct contact *contact)
{
    for (int i = 0; i < engine->progress.transport_count; i++) {
        struct transport *transport = engine->progress.transports[i];
        bool has_same_provider =
            transport->shares_memory || contact->provider == engine->self->contact.provider;
        if (has_same_provider && transport->operations->reaches(transport, contact))
            return transport;
    }
    return NULL;
}

struct channel *transport_connect_to(struct process *process, void *owner)
{
    struct engine *engine = process->engine;
    if (process == engine->self)
        return loopback_connect(&engine->loopback, owner);
    if (!process->reachable)
        return NULL;
    struct transport *transport = transport_select(engine, &process->contact);
    return transport ? transport->operations->connect(transport, &process->contact, owner) : NULL;
}
