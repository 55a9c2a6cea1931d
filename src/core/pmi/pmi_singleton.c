/* pmi.h for a process that no launcher has started. It is a world of one. */
#include "core/pmi/local_host.h"
#include "core/pmi/pmi_ops.h"
#include "core/pmi/private_mpiexec.h"

#include <mpi.h>
#include <sodium.h>
#include <stdlib.h>

static bool is_present(void)
{
    return true;
}

static int make_own_world(struct launch_info *info)
{
    *info = (struct launch_info){.size = 1, .local_size = 1, .universe_size = 1, .appnum = LAUNCH_NO_APPNUM};
    randombytes_buf(&info->key, sizeof info->key);
    randombytes_buf(&info->job, sizeof info->job);
    info->job |= 1; /* world 0 means the launcher */
    info->self.world = info->job;
    return local_host_describe(info);
}

static int exchange_addresses(const struct link_process_address *own, const struct address_table **table)
{
    size_t bytes;
    void *block = address_block_pack(&(uint32_t){0}, own, 1, &bytes);
    *table = address_table_build(1, block, bytes);
    free(block);
    return MPI_SUCCESS;
}

const struct pmi_ops pmi_singleton = {
    .is_present = is_present,
    .connect = make_own_world,
    .exchange_addresses = exchange_addresses,
    .spawn = private_mpiexec_spawn,
};
