#include "core/comm/world.h"

#include "core/engine/library_engine.h"
#include "core/error/codes.h"

struct comm *comm_world, *comm_self;

/* Every communicator has these attributes. Users keep pointers to the values. */
static struct {
    int key;
    bool set;
    struct attribute_value value;
} predefined[] = {
    {.key = MPI_TAG_UB},          {.key = MPI_IO},           {.key = MPI_HOST},
    {.key = MPI_WTIME_IS_GLOBAL}, {.key = MPI_LASTUSEDCODE}, {.key = MPI_UNIVERSE_SIZE},
    {.key = MPI_APPNUM},          {.key = MPIX_FT},
};

static size_t index_of(int key)
{
    size_t index = 0;
    while (index + 1 < array_length(predefined) && predefined[index].key != key)
        index++;
    return index;
}

static void predefine(int key, int value)
{
    predefined[index_of(key)].set = true;
    predefined[index_of(key)].value = (struct attribute_value){.form = ATTRIBUTE_INTEGER, .integer = value};
}

static struct attribute_value *find_predefined(UNUSED struct object *comm, int key)
{
    size_t index = index_of(key);
    /* The only one that changes, by MPI_Add_error_class. */
    if (key == MPI_LASTUSEDCODE && predefined[index].value.integer != error_last_used)
        predefine(key, error_last_used);
    return predefined[index].set ? &predefined[index].value : NULL;
}

void comm_register_attributes(void)
{
    attribute_register_holder(OBJECT_COMM,
                              (struct attribute_holder){offsetof(struct comm, attributes), find_predefined});
    predefine(MPI_TAG_UB, COMM_TAG_LIMIT);
    predefine(MPI_IO, MPI_ANY_SOURCE);
    predefine(MPI_HOST, MPI_PROC_NULL);
    predefine(MPI_WTIME_IS_GLOBAL, 0);
}

static struct comm *open_predefined(MPI_Comm handle, const char *name, uint64_t id, struct group *group)
{
    struct comm *comm = comm_create(id, group, NULL, NULL);
    group_release(group);
    object_predefine(&comm->object, OBJECT_COMM, handle);
    comm_set_name(comm, name);
    return comm;
}

void comm_open_world(int size, int application_number, int universe_size, bool survives_failures)
{
    struct process_id self = library_engine->self->contact.id;
    comm_world = open_predefined(MPI_COMM_WORLD, "MPI_COMM_WORLD",
                                 context_derive(self.world, "world", strlen("world")),
                                 group_create_world(self.world, size));
    comm_self =
        open_predefined(MPI_COMM_SELF, "MPI_COMM_SELF", context_derive(self.world, &self, sizeof self),
                        group_create(1, &library_engine->self));
    if (application_number >= 0)
        predefine(MPI_APPNUM, application_number);
    if (universe_size >= 0)
        predefine(MPI_UNIVERSE_SIZE, universe_size);
    predefine(MPIX_FT, survives_failures);
}

int comm_run_self_callbacks(void)
{
    return comm_self ? attributes_delete_regardless(comm_self) : MPI_SUCCESS;
}

int comm_run_world_callbacks(void)
{
    return comm_world ? attributes_delete_regardless(comm_world) : MPI_SUCCESS;
}

void comm_abandon_session(const struct session *session)
{
    /* Abandoning one may release others, so the next is held meanwhile. */
    struct comm *comm = comm_all ? comm_retain(comm_all) : NULL;
    while (comm) {
        if (comm->session == session)
            comm_abandon(comm);
        struct comm *next = comm->next ? comm_retain(comm->next) : NULL;
        comm_release(comm);
        comm = next;
    }
}

void comm_close_world(void)
{
    object_predefined[(uintptr_t)MPI_COMM_WORLD] = NULL;
    object_predefined[(uintptr_t)MPI_COMM_SELF] = NULL;
    comm_world = NULL;
    comm_self = NULL;
    comm_abandon_session(NULL);
}
