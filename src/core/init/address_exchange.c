#include "core/init/address_exchange.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/init/fabric_choice.h"
#include "core/pmi/pmi.h"
#include "core/pmi/process_address.h"

#include <mpi.h>

_Static_assert(sizeof(struct process_address) <= PMI_MAX_ADDRESS_BYTES,
               "every launcher must be able to carry it");

/* What every rank knows already is filled in here, since the address of one that has died is all zeros. */
static void add_rank(uint32_t rank, struct process_address *address)
{
    address->contact.id = (struct process_id){.world = launch_info->self.world, .rank = rank};
    address->contact.key = launch_info->key;
    address->job = launch_info->job;
    /* The reference is never released. */
    process_address_assign(process_get(library_engine, address->contact.id), address);
}

int address_exchange_run(void)
{
    struct process_address own = process_address_of(library_engine->self);
    own.contact.key = (struct world_key){0}; /* a secret, which need not travel again */
    struct process_address *all = memory_zeroed(launch_info->size, sizeof *all);
    int error = pmi_exchange_addresses(&own, all, sizeof own);
    for (uint32_t rank = 0; !error && rank < launch_info->size; rank++) {
        add_rank(rank, &all[rank]);
        error = fabric_choice_check_peer(&own.contact, &all[rank].contact);
    }
    free(all);
    return error;
}
