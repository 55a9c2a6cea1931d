#include "core/init/address_exchange.h"

#include "core/engine/library_engine.h"
#include "core/init/fabric_choice.h"
#include "core/pmi/pmi.h"
#include "core/pmi/world_addresses.h"

#include <mpi.h>

static int check_providers(void)
{
    int error = MPI_SUCCESS;
    for (uint32_t rank = 0; !error && rank < launch_info->size;) {
        struct contact peer = {.id = {.world = launch_info->self.world, .rank = rank}};
        rank =
            world_read_contact(rank, offsetof(struct contact, provider), sizeof peer.provider, &peer.provider)
                .end;
        error = fabric_choice_check_peer(&library_engine->self->contact, &peer);
    }
    return error;
}

int address_exchange_run(void)
{
    struct link_process_address own = world_address_of_self();
    const struct address_table *table;
    int error = pmi_exchange_addresses(&own, &table);
    if (error)
        return error;
    world_addresses_open(table);
    return check_providers();
}
