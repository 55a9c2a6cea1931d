#include "core/pmi/process_address.h"

#include "core/engine/engine.h"
#include "core/engine/library_engine.h"

#include <string.h>

struct process_address process_address_of(const struct process *process)
{
    struct process_address address;
    memset(&address, 0, sizeof address); /* the padding is sent too */
    address.contact = process->contact;
    address.member = process->member;
    address.job = process->job;
    address.termination = process->termination;
    return address;
}

void process_address_assign(struct process *process, const struct process_address *address)
{
    process_set_contact(process, &address->contact);
    process->member = address->member;
    process->job = address->job;
}

struct process *process_address_resolve(const struct process_address *address)
{
    struct process *process = process_get(library_engine, address->contact.id);
    /* Of its own world, this process knows at first hand. */
    if (process->contact.id.world == library_engine->self->contact.id.world)
        return process;
    process_address_assign(process, address);
    /* It may have terminated before the worlds were connected, and then no other news of that will come. */
    enum termination_cause cause = (enum termination_cause)address->termination;
    if (cause != TERMINATION_NONE && cause != TERMINATION_FINALIZED && cause < TERMINATION_CAUSE_COUNT)
        engine_fence_process(process, cause);
    return process;
}
