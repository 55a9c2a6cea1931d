/* The constructors of communicators, and the calls that connect and disconnect processes. */
#include "matrix.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define NO_INFO MPI_INFO_NULL

static void get_group(struct cell *c)
{
    MUST(MPI_Comm_group(c->comm, &c->group));
}
static const struct setup with_group = {.prepare = get_group, .is_collective = true};

ROW(together, waits_and_fails, MPI_Comm_dup(c->comm, &c->new_comm));
ROW(together, waits_and_fails, MPI_Comm_dup_with_info(c->comm, NO_INFO, &c->new_comm));
ROW(together, waits_and_fails, WAIT(MPI_Comm_idup(c->comm, &c->new_comm, &c->request)));
ROW(together, waits_and_fails, WAIT(MPI_Comm_idup_with_info(c->comm, NO_INFO, &c->new_comm, &c->request)));
REQUEST_ROW(together, waits_and_fails, MPI_Comm_idup(c->comm, &c->new_comm, &c->request));
ROW(with_group, waits_and_fails, MPI_Comm_create(c->comm, c->group, &c->new_comm));
ROW(with_group, waits_and_fails, MPI_Comm_create_group(c->comm, c->group, 0, &c->new_comm));
ROW(together, waits_and_fails, MPI_Comm_split(c->comm, 0, 0, &c->new_comm));
ROW(together, waits_and_fails, MPI_Comm_split_type(c->comm, MPI_COMM_TYPE_SHARED, 0, NO_INFO, &c->new_comm));
ROW(intercomm, waits_and_fails, MPI_Comm_dup(c->comm, &c->new_comm));
ROW(intercomm, waits_and_fails, MPI_Comm_split(c->comm, 0, 0, &c->new_comm));
ROW(intercomm, waits_and_fails, MPI_Intercomm_merge(c->comm, false, &c->new_comm));

/* Topologies. */

static const int three[] = {RANKS}, zeros[RANKS];

static void make_grid(struct cell *c)
{
    MPI_Comm world = c->comm;
    MUST(MPI_Cart_create(world, 1, three, zeros, false, &c->comm));
    MUST(MPI_Comm_free(&world));
}
static const struct setup grid = {.prepare = make_grid, .is_collective = true};

ROW(together, waits_and_fails, MPI_Cart_create(c->comm, 1, three, zeros, false, &c->new_comm));
ROW(grid, waits_and_fails, MPI_Cart_sub(c->comm, zeros, &c->new_comm));
ROW(together, waits_and_fails, MPI_Graph_create(c->comm, RANKS, zeros, zeros, false, &c->new_comm));
ROW(together, waits_and_fails,
    MPI_Dist_graph_create(c->comm, 0, zeros, zeros, zeros, MPI_UNWEIGHTED, NO_INFO, false, &c->new_comm));
ROW(together, waits_and_fails,
    MPI_Dist_graph_create_adjacent(c->comm, 0, zeros, MPI_UNWEIGHTED, 0, zeros, MPI_UNWEIGHTED, NO_INFO,
                                   false, &c->new_comm));

/* Intercommunicators, in which the observer is a group of its own or shares one with the bystander. The
 * victim is, by the variant, the remote leader, the leader of the bystander, or led by the bystander. */

enum { VICTIM_ALONE, VICTIM_LEADS, VICTIM_FOLLOWS, LAYOUTS };

static bool is_with_victim(const struct cell *c, int member)
{
    return member == VICTIM || (member == BYSTANDER && c->variant != VICTIM_ALONE);
}

static void split_in_two(struct cell *c)
{
    /* The leader of the survivors is the observer. */
    int key = is_with_victim(c, rank) && c->variant != VICTIM_FOLLOWS ? rank : -rank;
    MUST(MPI_Comm_split(c->comm, is_with_victim(c, rank), key, &c->second_comm));
    MUST(MPI_Comm_group(c->second_comm, &c->group));
}
static const struct setup two_groups = {.prepare = split_in_two, .is_collective = true, .variants = LAYOUTS};

static int remote_leader(const struct cell *c)
{
    if (is_with_victim(c, rank))
        return OBSERVER;
    return c->variant == VICTIM_FOLLOWS ? BYSTANDER : VICTIM;
}

static int create_from_groups(struct cell *c)
{
    MPI_Group world, remote;
    int members[RANKS] = {remote_leader(c)}, count = 1;
    char tag[32];
    for (int member = 0; member < RANKS; member++)
        if (is_with_victim(c, member) != is_with_victim(c, rank) && member != members[0])
            members[count++] = member;
    snprintf(tag, sizeof tag, "cell %d", c->number);
    MUST(MPI_Comm_group(c->comm, &world));
    MUST(MPI_Group_incl(world, count, members, &remote));
    int error = MPI_Intercomm_create_from_groups(c->group, 0, remote, 0, tag, NO_INFO, MPI_ERRORS_RETURN,
                                                 &c->new_comm);
    MUST(MPI_Group_free(&world));
    MUST(MPI_Group_free(&remote));
    return error;
}

/* With no parent there is nothing to revoke. */
static const struct expectation fails_with_the_victim = {
    .classes = {MPIX_ERR_PROC_FAILED, MPI_ERR_PROC_ABORTED, NOT_APPLICABLE}};
static const struct expectation fails_after_the_victim = {
    {MPIX_ERR_PROC_FAILED, MPI_ERR_PROC_ABORTED, NOT_APPLICABLE}, .may_not_wait = true};

ROW(two_groups, waits_and_fails,
    MPI_Intercomm_create(c->second_comm, 0, c->comm, remote_leader(c), 0, &c->new_comm));
DEFINE_ROW(two_groups, fails_with_the_victim, MPI_SUCCESS, create_from_groups(c),
           "MPI_Intercomm_create_from_groups()", 1);
ROW(with_group, fails_after_the_victim,
    MPI_Comm_create_from_group(c->group, "matrix", NO_INFO, MPI_ERRORS_RETURN, &c->new_comm));

/* Ports, at which nobody comes or nobody accepts. The variant is the root. */

static void open_port(struct cell *c, int owner)
{
    if (rank == owner)
        MUST(MPI_Open_port(NO_INFO, c->port));
    MUST(MPI_Bcast(c->port, sizeof c->port, MPI_CHAR, owner, c->comm));
}

static void open_port_at_root(struct cell *c)
{
    open_port(c, c->variant);
}

/* The survivors call on the victim. */
static void open_port_at_victim(struct cell *c)
{
    open_port(c, VICTIM);
    MUST(MPI_Comm_split(c->comm, rank == VICTIM, rank, &c->second_comm));
}
static const struct setup any_root = {.is_collective = true, .variants = RANKS};
static const struct setup port_at_root = {
    .prepare = open_port_at_root, .is_collective = true, .variants = RANKS};
static const struct setup port_at_victim = {.prepare = open_port_at_victim, .is_collective = true};
static const struct expectation finds_the_port_gone = {
    .classes = {MPI_ERR_PORT, MPI_ERR_PORT, MPIX_ERR_REVOKED}};

ROW(port_at_root, waits_and_fails, MPI_Comm_accept(c->port, NO_INFO, c->variant, c->comm, &c->new_comm));
ROW(port_at_root, waits_and_fails, MPI_Comm_connect(c->port, NO_INFO, c->variant, c->comm, &c->new_comm));
ROW(port_at_victim, finds_the_port_gone, MPI_Comm_connect(c->port, NO_INFO, 0, c->second_comm, &c->new_comm));
ROW(any_root, waits_and_fails,
    MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, NO_INFO, c->variant, c->comm, &c->new_comm,
                   MPI_ERRCODES_IGNORE));
ROW(any_root, waits_and_fails,
    MPI_Comm_spawn_multiple(1, (char *[]){"true"}, MPI_ARGVS_NULL, three, (MPI_Info[]){NO_INFO}, c->variant,
                            c->comm, &c->new_comm, MPI_ERRCODES_IGNORE));
ROW(together, waits_and_succeeds, MPI_Comm_disconnect(&c->comm));
ROW(intercomm, waits_and_succeeds, MPI_Comm_disconnect(&c->comm));

/* MPI_Comm_join, over a socket in the job's folder. */

static void connect_socket(struct cell *c)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "socket.%d", c->number);
    int own = rank == BYSTANDER ? -1 : socket(AF_UNIX, SOCK_STREAM, 0);
    if (rank == VICTIM)
        REQUIRE(bind(own, (struct sockaddr *)&address, sizeof address) == 0 && listen(own, 1) == 0);
    MUST(MPI_Barrier(c->comm));
    if (rank == OBSERVER)
        REQUIRE(connect(own, (struct sockaddr *)&address, sizeof address) == 0);
    MUST(MPI_Barrier(c->comm));
    c->descriptor = own;
    if (rank == VICTIM)
        REQUIRE((c->descriptor = accept(own, NULL, NULL)) >= 0 && unlink(address.sun_path) == 0);
}

/* The victim takes the first step of MPI_Comm_join by hand. As the lower rank it is then the one to accept.
 */
static void send_port_over_socket(struct cell *c)
{
    connect_socket(c);
    if (rank != VICTIM)
        return;
    MUST(MPI_Open_port(NO_INFO, c->port));
    REQUIRE(write(c->descriptor, c->port, sizeof c->port) == sizeof c->port);
}

/* Which class it is depends on how far the two had come. */
static int join(struct cell *c)
{
    int error_class;
    MPI_Error_class(MPI_Comm_join(c->descriptor, &c->new_comm), &error_class);
    return error_class == MPI_ERR_ARG ? MPI_ERR_PORT : error_class;
}
static const struct setup socket_to_victim = {.prepare = connect_socket};
static const struct setup half_joined = {.prepare = send_port_over_socket};
static const struct expectation finds_the_peer_gone = {
    .classes = {MPI_ERR_PORT, MPI_ERR_PORT, NOT_APPLICABLE}};

DEFINE_ROW(socket_to_victim, finds_the_peer_gone, MPI_SUCCESS, join(c), "MPI_Comm_join()", 1);
DEFINE_ROW(half_joined, finds_the_peer_gone, MPI_SUCCESS, join(c), "MPI_Comm_join()", 1);

/* Every other job calls MPI_Finalize after the event. */

static const struct setup last_call = {.needs_job_of_its_own = true};
static const struct expectation goes_on_without_the_victim = {
    .classes = {MPI_SUCCESS, MPI_SUCCESS, NOT_APPLICABLE}};

ROW(last_call, goes_on_without_the_victim, MPI_Finalize());
