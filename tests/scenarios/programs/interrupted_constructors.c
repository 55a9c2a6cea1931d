/* A constructor that fails at some ranks only must not strand those at which it succeeded. They use the new
 * object at once, and nobody here ever revokes it. CONSTRUCTOR names the one that members_end tries. */
#include "check.h"

#include <mpix_quit.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/socket.h>

#define NO_INFO MPI_INFO_NULL

/* The even and the odd ranks of `whole` are the halves. Rank 0 has opened the port. */
struct parents {
    MPI_Comm whole, half, inter;
    MPI_Group group;
    int rank, size;
    char port[MPI_MAX_PORT_NAME];
};

struct product {
    MPI_Comm comm;
    MPI_Win win;
    MPI_File file;
};

static int duplicate(const struct parents *parents, struct product *product)
{
    return MPI_Comm_dup(parents->whole, &product->comm);
}

static int start_duplicate(const struct parents *parents, struct product *product)
{
    MPI_Request request;
    int error = MPI_Comm_idup(parents->whole, &product->comm, &request);
    return error ? error : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int create(const struct parents *parents, struct product *product)
{
    return MPI_Comm_create(parents->whole, parents->group, &product->comm);
}

static int create_group(const struct parents *parents, struct product *product)
{
    return MPI_Comm_create_group(parents->whole, parents->group, 0, &product->comm);
}

static int split(const struct parents *parents, struct product *product)
{
    return MPI_Comm_split(parents->whole, parents->rank % 2, 0, &product->comm);
}

static int split_type(const struct parents *parents, struct product *product)
{
    return MPI_Comm_split_type(parents->whole, MPI_COMM_TYPE_SHARED, 0, NO_INFO, &product->comm);
}

static int grid(const struct parents *parents, struct product *product)
{
    return MPI_Cart_create(parents->whole, 1, &parents->size, (int[]){true}, false, &product->comm);
}

static int distributed_graph(const struct parents *parents, struct product *product)
{
    int next = (parents->rank + 1) % parents->size;
    return MPI_Dist_graph_create(parents->whole, 1, &parents->rank, (int[]){1}, &next, MPI_UNWEIGHTED,
                                 NO_INFO, false, &product->comm);
}

static int intercomm(const struct parents *parents, struct product *product)
{
    return MPI_Intercomm_create(parents->half, 0, parents->whole, 1 - parents->rank % 2, 0, &product->comm);
}

static int merge(const struct parents *parents, struct product *product)
{
    return MPI_Intercomm_merge(parents->inter, false, &product->comm);
}

static int accept_or_connect(const struct parents *parents, struct product *product)
{
    if (parents->rank % 2 == 0)
        return MPI_Comm_accept(parents->port, NO_INFO, 0, parents->half, &product->comm);
    return MPI_Comm_connect(parents->port, NO_INFO, 0, parents->half, &product->comm);
}

static int window(const struct parents *parents, struct product *product)
{
    return MPI_Win_allocate(8, 1, NO_INFO, parents->whole, &(void *){0}, &product->win);
}

static int file(const struct parents *parents, struct product *product)
{
    return MPI_File_open(parents->whole, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, NO_INFO, &product->file);
}

static const struct constructor {
    const char *name;
    int (*make)(const struct parents *parents, struct product *product);
} constructors[] = {CASE(duplicate),
                    CASE(start_duplicate),
                    CASE(create),
                    CASE(create_group),
                    CASE(split),
                    CASE(split_type),
                    CASE(grid),
                    CASE(distributed_graph),
                    CASE(intercomm),
                    CASE(merge),
                    CASE(accept_or_connect),
                    CASE(window),
                    CASE(file)};

/* Makes a collective call on it, and frees it. */
static int use(struct product *product)
{
    int error;
    if (product->win != MPI_WIN_NULL) {
        MPI_Win_set_errhandler(product->win, MPI_ERRORS_RETURN);
        error = MPI_Win_fence(0, product->win);
        CHECK_CLASS(MPI_Win_free(&product->win), MPI_SUCCESS);
    } else if (product->file != MPI_FILE_NULL) {
        error = MPI_File_set_atomicity(product->file, false);
        CHECK_CLASS(MPI_File_close(&product->file), MPI_SUCCESS);
    } else {
        error = MPI_Barrier(product->comm);
    }
    return error;
}

static bool all_agree(MPI_Comm comm, int flag)
{
    return MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS && flag;
}

/* Until a round fails somewhere. Returns whether the constructor had then succeeded at every rank. */
static bool construct_until_error(const struct constructor *constructor, const struct parents *parents)
{
    for (;;) {
        struct product product = {MPI_COMM_NULL, MPI_WIN_NULL, MPI_FILE_NULL};
        int error = constructor->make(parents, &product), use_error = error ? error : use(&product);
        if (product.comm != MPI_COMM_NULL)
            MPI_Comm_free(&product.comm);
        if (!all_agree(parents->whole, !use_error))
            return all_agree(parents->whole, !error);
    }
}

/* Each step is agreed on, so that no rank goes on to wait for one that has stopped at an error. */
static bool make_parents(MPI_Comm comm, struct parents *parents)
{
    *parents = (struct parents){.whole = MPI_COMM_NULL, .half = MPI_COMM_NULL, .inter = MPI_COMM_NULL};
    MPI_Comm_rank(comm, &parents->rank);
    MPI_Comm_size(comm, &parents->size);
    MPI_Comm_group(comm, &parents->group);
    MPI_Open_port(NO_INFO, parents->port);
    int odd = parents->rank % 2;
    return all_agree(comm, !MPI_Comm_dup(comm, &parents->whole)) &&
           all_agree(comm, !MPI_Comm_split(comm, odd, 0, &parents->half)) &&
           all_agree(comm, !MPI_Intercomm_create(parents->half, 0, comm, !odd, 0, &parents->inter)) &&
           all_agree(comm, !MPI_Bcast(parents->port, sizeof parents->port, MPI_CHAR, 0, comm));
}

static void free_parents(struct parents *parents)
{
    MPI_Comm *comms[] = {&parents->whole, &parents->half, &parents->inter};
    for (int i = 0; i < 3; i++)
        if (*comms[i] != MPI_COMM_NULL)
            MPI_Comm_free(comms[i]);
    MPI_Group_free(&parents->group);
}

static const struct constructor *chosen_constructor(void)
{
    for (size_t i = 0; i < sizeof constructors / sizeof *constructors; i++)
        if (strcmp(constructors[i].name, variable_or("CONSTRUCTOR", "")) == 0)
            return &constructors[i];
    check_failed(__FILE__, __LINE__, "CONSTRUCTOR names a constructor");
}

/* The delay only scatters the revocations over the steps of the constructor. */
static void *revoke_parents(void *argument)
{
    static uint64_t seed = 1;
    const struct parents *parents = argument;
    usleep((useconds_t)random_below(&seed, 2000));
    MPIX_Comm_revoke(parents->half);
    MPIX_Comm_revoke(parents->whole);
    MPIX_Comm_revoke(parents->inter);
    return NULL;
}

static void revoked(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (size_t i = 0; i < sizeof constructors / sizeof *constructors; i++)
        for (int round = 0; round < 10; round++) {
            struct parents parents;
            pthread_t revoker;
            bool is_leader = world_rank < 2;
            CHECK(make_parents(MPI_COMM_WORLD, &parents));
            if (is_leader)
                CHECK(pthread_create(&revoker, NULL, revoke_parents, &parents) == 0);
            /* What was made at every rank does not suffer from the revocation of its parent. */
            CHECK(!construct_until_error(&constructors[i], &parents));
            if (is_leader)
                pthread_join(revoker, NULL);
            free_parents(&parents);
        }
}

/* An injected quit would end the whole job. The injected signal is raised by the thread that is in MPI. */
static void leave(__attribute__((unused)) int number)
{
    MPIX_Quit(MPI_COMM_SELF, 0); // NOLINT(*signal-handler,*sig30-c)
}

/* The test ends all but four ranks, each in the middle of some collective. */
static void members_end(void)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    signal(SIGUSR1, leave);
    for (int size = world_size; size > 4; MPI_Comm_size(comm, &size)) {
        struct parents parents;
        MPI_Comm former = comm;
        if (make_parents(comm, &parents))
            construct_until_error(chosen_constructor(), &parents);
        free_parents(&parents);
        CHECK_CLASS(MPIX_Comm_shrink(former, &comm), MPI_SUCCESS);
        if (former != MPI_COMM_WORLD)
            MPI_Comm_free(&former);
    }
    MPI_Comm_free(&comm);
}

static int copy_except_at_rank_0(__attribute__((unused)) MPI_Comm comm, __attribute__((unused)) int key,
                                 __attribute__((unused)) void *state, __attribute__((unused)) void *value,
                                 __attribute__((unused)) void *copy, int *flag)
{
    *flag = false;
    return world_rank == 0 ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static void callback_fails(void)
{
    MPI_Comm comm;
    int key;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_create_keyval(copy_except_at_rank_0, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    CHECK_CLASS(MPI_Comm_dup(MPI_COMM_WORLD, &comm), world_rank == 0 ? MPI_ERR_OTHER : MPI_SUCCESS);
    if (world_rank != 0) {
        CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
        MPI_Comm_free(&comm);
    }
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key);
    MPI_Comm_free_keyval(&key);
    CHECK_CLASS(MPI_Barrier(MPI_COMM_WORLD), MPI_SUCCESS);
}

/* The even group has given up before the odd one calls. What the odd leader then sends must not be taken for
 * its part in the next attempt. */
static void intercomm_is_tried_again(void)
{
    MPI_Comm half, inter;
    int odd = world_rank % 2;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_split(MPI_COMM_WORLD, odd, 0, &half);
    MPI_Barrier(MPI_COMM_WORLD);
    if (odd)
        MPI_Barrier(MPI_COMM_WORLD);
    else
        MPIX_Comm_revoke(half);
    CHECK_CLASS(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !odd, 0, &inter), MPIX_ERR_REVOKED);
    if (!odd)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_free(&half);
    MPI_Comm_split(MPI_COMM_WORLD, odd, 0, &half);
    CHECK_CLASS(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !odd, 0, &inter), MPI_SUCCESS);
    CHECK_CLASS(MPI_Barrier(inter), MPI_SUCCESS);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

/* The peer has sent the name of its port, as MPI_Comm_join does first, and ends before it connects. Rank 0 is
 * the side that accepts. */
static void peer_ends_in_join(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    int ends[2];
    MPI_Comm inter;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (world_rank == 1) {
        MPI_Open_port(NO_INFO, port);
        MPI_Ssend(port, sizeof port, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
        raise(SIGKILL);
    }
    MPI_Recv(port, sizeof port, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], port, sizeof port) == sizeof port);
    CHECK_CLASS(MPI_Comm_join(ends[0], &inter), MPI_ERR_PORT);
}

static void revoke_world(__attribute__((unused)) int number)
{
    MPIX_Comm_revoke(MPI_COMM_WORLD); // NOLINT(*signal-handler,*sig30-c)
}

/* A child may have its parent's communicator although no parent has. Their worlds are then not connected. */
static void spawn_is_revoked(void)
{
    MPI_Comm inter;
    MPI_Comm_get_parent(&inter);
    bool is_child = inter != MPI_COMM_NULL;
    MPI_Comm_set_errhandler(is_child ? inter : MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    signal(SIGUSR1, revoke_world);
    int error = is_child ? MPI_SUCCESS
                         : MPI_Comm_spawn("interrupted_constructors", (char *[]){"spawn_is_revoked", NULL}, 1,
                                          NO_INFO, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
    if (!error)
        error = MPI_Barrier(inter);
    CHECK(error == MPI_SUCCESS || class_of(error) == MPIX_ERR_REVOKED);
    if (is_child)
        puts(error ? "child revoked" : "child connected");
    if (inter != MPI_COMM_NULL)
        MPI_Comm_free(&inter);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(revoked),           CASE(members_end),
                                             CASE(callback_fails),    CASE(intercomm_is_tried_again),
                                             CASE(peer_ends_in_join), CASE(spawn_is_revoked)};
    return RUN_CASES(argc, argv, MPI_THREAD_MULTIPLE, cases);
}
