#include "launcher/agent/rank_variables.h"

#include "base/settings.h"

enum quantity { RANK, SIZE, LOCAL_RANK, LOCAL_SIZE, QUANTITY_COUNT };

/* Only numbers are borrowed from other launchers. The variables by which a library recognizes its launcher,
 * or reaches it, such as OMPI_VERSION, HYDI_CONTROL_FD and PMI_FD, are never set. */
static const struct {
    enum peer_variables family;
    const char *names[QUANTITY_COUNT];
} borrowed[] = {
    {PEER_VARIABLES_OPENMPI,
     {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
      "OMPI_COMM_WORLD_LOCAL_SIZE"}},
    {PEER_VARIABLES_OPENMPI, {[LOCAL_RANK] = "OMPI_COMM_WORLD_NODE_RANK"}},
    {PEER_VARIABLES_MPICH, {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"}},
    {PEER_VARIABLES_MPICH, {[LOCAL_RANK] = "PMI_LOCAL_RANK", [LOCAL_SIZE] = "PMI_LOCAL_SIZE"}},
    {PEER_VARIABLES_MPICH,
     {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
      "MV2_COMM_WORLD_LOCAL_SIZE"}},
};
static const char *const own[QUANTITY_COUNT] = {"EXEUNT_RANK", "EXEUNT_SIZE", "EXEUNT_LOCAL_RANK",
                                                "EXEUNT_LOCAL_SIZE"};
/* They would lead a rank to the launcher that has started mpiexec, or to a descriptor that is closed. */
static const char *const of_outer_launcher[] = {"PMI_FD", "PMI_PORT", "PMI_ID", "PMI_SPAWNED",
                                                "HYDI_CONTROL_FD"};

void rank_variables_set(struct string_list *environment, const struct local_rank *child, unsigned local_rank)
{
    const unsigned values[QUANTITY_COUNT] = {(unsigned)child->id.rank, child->world->setup.size, local_rank,
                                             child->world->local_size};
    for (size_t i = 0; i < array_length(of_outer_launcher); i++)
        string_list_unset(environment, of_outer_launcher[i]);
    string_list_assign_format(environment, "EXEUNT_RESTART_COUNT=%u", agent.restart_count);
    for (int quantity = 0; quantity < QUANTITY_COUNT; quantity++) {
        string_list_assign_format(environment, "%s=%u", own[quantity], values[quantity]);
        for (size_t i = 0; i < array_length(borrowed); i++) {
            const char *name = borrowed[i].names[quantity];
            bool is_wanted = settings.peer_variables == PEER_VARIABLES_ALL ||
                             settings.peer_variables == (int)borrowed[i].family;
            if (name && is_wanted)
                string_list_assign_format(environment, "%s=%u", name, values[quantity]);
            else if (name)
                string_list_unset(environment, name);
        }
    }
    /* MPICH's own library takes PMI_SIZE as a sign of PMI-1, which the agent does not serve. It serves PMIx.
     */
    if (string_list_value(environment, "PMI_SIZE") &&
        !string_list_value(environment, "MPIR_CVAR_PMI_VERSION"))
        string_list_assign(environment, "MPIR_CVAR_PMI_VERSION=x");
}
