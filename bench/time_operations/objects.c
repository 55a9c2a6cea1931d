/* Making and freeing communicators, groups and info objects, and the commonest queries. BYTES is not used. */
#include "operation.h"

static MPI_Comm made;
static MPI_Group group;

static void open_group(void)
{
    MPI_Comm_group(comm, &group);
}

static void free_group(void)
{
    MPI_Group_free(&group);
}

#define DEFINE(name, call)    \
    static void name(void)    \
    {                         \
        call;                 \
        MPI_Comm_free(&made); \
    }

DEFINE(comm_dup, MPI_Comm_dup(comm, &made))
DEFINE(comm_split, MPI_Comm_split(comm, 0, -rank, &made))
DEFINE(comm_split_type, MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made))
DEFINE(comm_create, MPI_Comm_create(comm, group, &made))
DEFINE(comm_create_group, MPI_Comm_create_group(comm, group, 0, &made))
DEFINE(cart_create, MPI_Cart_create(comm, 1, &size, (int[]){1}, 0, &made))
DEFINE(dist_graph_create, MPI_Dist_graph_create(comm, 1, &rank, (int[]){1}, (int[]){(rank + 1) % size},
                                                (int[]){1}, MPI_INFO_NULL, 0, &made))
DEFINE(intercomm_create, MPI_Intercomm_create(MPI_COMM_SELF, 0, comm, !rank, 0, &made))

static void group_incl(void)
{
    MPI_Group own;
    MPI_Group_incl(group, 1, &rank, &own);
    MPI_Group_translate_ranks(own, 1, (int[]){0}, group, &(int){0});
    MPI_Group_free(&own);
}

static void info_set(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "key", "value");
    MPI_Info_free(&info);
}

static void get_attr(void)
{
    MPI_Comm_get_attr(comm, MPI_TAG_UB, &(int *){0}, &(int){0});
}

static void comm_rank(void)
{
    MPI_Comm_rank(comm, &(int){0});
}

static void wtime(void)
{
    MPI_Wtime();
}

const struct operation object_operations[] = {
    {"comm_dup", comm_dup, 1, NULL, NULL},
    {"comm_split", comm_split, 1, NULL, NULL},
    {"comm_split_type", comm_split_type, 1, NULL, NULL},
    {"comm_create", comm_create, 1, open_group, free_group},
    {"comm_create_group", comm_create_group, 1, open_group, free_group},
    {"cart_create", cart_create, 1, NULL, NULL},
    {"dist_graph_create", dist_graph_create, 1, NULL, NULL},
    {"intercomm_create", intercomm_create, 1, NULL, NULL},
    {"group_incl", group_incl, 1, open_group, free_group},
    {"info_set", info_set, 1, NULL, NULL},
    {"get_attr", get_attr, 1, NULL, NULL},
    {"comm_rank", comm_rank, 1, NULL, NULL},
    {"wtime", wtime, 1, NULL, NULL},
    {0},
};
