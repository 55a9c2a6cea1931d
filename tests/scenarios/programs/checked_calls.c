/* Programs for --check: one mistake a case, and correct programs that come close to those mistakes. In a
 * collective, rank 1 is the one that differs. */
#include "check.h"

#include <stdbool.h>

enum { MAX_RANKS = 4, TAG = 7, LONG_COUNT = 100000 };

#define WORLD MPI_COMM_WORLD

struct record {
    int number;
    double value;
};

static struct record in[LONG_COUNT], out[LONG_COUNT];
static const int ones[MAX_RANKS] = {1, 1, 1, 1};
static const int offsets[MAX_RANKS] = {0, 16, 32, 48};

static bool errs(void)
{
    return world_rank == 1;
}

static MPI_Datatype float_if_errs(void)
{
    return errs() ? MPI_FLOAT : MPI_INT;
}

/* Each type has 8 bytes of room. */
static MPI_Datatype struct_of(int count, const MPI_Datatype *types)
{
    MPI_Datatype type;
    MPI_Type_create_struct(count, ones, (MPI_Aint[]){0, 8, 16, 24}, types, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Between the even and the odd ranks. */
static MPI_Comm make_intercomm(void)
{
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - world_rank % 2, TAG, &inter);
    MPI_Comm_set_name(inter, "inter");
    MPI_Comm_free(&half);
    return inter;
}

static MPI_Comm make_ring(void)
{
    MPI_Comm ring;
    MPI_Cart_create(WORLD, 1, &world_size, ones, false, &ring);
    return ring;
}

/* Collectives */

static void barrier_against_allreduce(void)
{
    if (errs())
        MPI_Barrier(WORLD);
    else
        MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, WORLD);
}

static void constructor_against_barrier(void)
{
    MPI_Comm duplicate;
    if (errs())
        MPI_Comm_dup(WORLD, &duplicate);
    else
        MPI_Barrier(WORLD);
}

static void blocking_against_nonblocking(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (errs())
        MPI_Barrier(WORLD);
    else
        MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void broadcast_of_the_root_alone(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (errs())
        MPI_Ibcast(in, 1, MPI_INT, 1, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void root(void)
{
    MPI_Bcast(in, 1, MPI_INT, errs(), WORLD);
}

static void nonblocking_operation(void)
{
    MPI_Request request;
    MPI_Iallreduce(in, out, 1, MPI_INT, errs() ? MPI_MAX : MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void persistent_type(void)
{
    MPI_Request request;
    MPI_Bcast_init(in, 1, float_if_errs(), 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Request_free(&request);
}

static void longer_broadcast(void)
{
    MPI_Bcast(in, errs() ? 2 : 1, MPI_INT, 0, WORLD);
}

static void own_block(void)
{
    MPI_Allgather(in, 1, float_if_errs(), out, 1, MPI_INT, WORLD);
}

static void gatherv_count(void)
{
    MPI_Gatherv(in, errs() ? 0 : 1, MPI_INT, out, ones, offsets, MPI_INT, 0, WORLD);
}

static void scatterv_type(void)
{
    MPI_Scatterv(in, ones, offsets, MPI_INT, out, 1, float_if_errs(), 0, WORLD);
}

static void reduce_scatter_counts(void)
{
    MPI_Reduce_scatter(in, out, errs() ? (int[]){2, 0, 1, 1} : ones, MPI_INT, MPI_SUM, WORLD);
}

static void alltoallw_type(void)
{
    MPI_Datatype sent[MAX_RANKS] = {float_if_errs(), MPI_INT, MPI_INT, MPI_INT};
    MPI_Datatype received[MAX_RANKS] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
    MPI_Alltoallw(in, ones, offsets, sent, out, ones, offsets, received, WORLD);
}

static void neighbor_type(void)
{
    MPI_Neighbor_alltoall(in, 1, float_if_errs(), out, 1, MPI_INT, make_ring());
}

/* The even ranks name rank 3 as the root. */
static void intercomm_root(void)
{
    int odd_root = errs() ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Bcast(in, 1, MPI_INT, world_rank % 2 ? odd_root : 1, make_intercomm());
}

static void intercomm_type(void)
{
    MPI_Allgather(in, 1, float_if_errs(), out, 1, MPI_INT, make_intercomm());
}

/* Messages, from rank 0 to rank 1 */

static void transmit(int send_count, MPI_Datatype send_type, int receive_count, MPI_Datatype receive_type)
{
    if (world_rank == 0)
        MPI_Send(in, send_count, send_type, 1, TAG, WORLD);
    if (world_rank == 1)
        MPI_Recv(out, receive_count, receive_type, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void short_message(void)
{
    transmit(1, MPI_INT, 2, MPI_FLOAT);
}

static void long_message(void)
{
    transmit(LONG_COUNT, MPI_INT, LONG_COUNT, MPI_FLOAT);
}

static void long_message_with_gaps(void)
{
    transmit(LONG_COUNT, MPI_INT, LONG_COUNT, MPI_DOUBLE_INT);
}

static void order_of_members(void)
{
    transmit(2, struct_of(3, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE, MPI_FLOAT}), 2,
             struct_of(3, (MPI_Datatype[]){MPI_INT, MPI_FLOAT, MPI_DOUBLE}));
}

static void buffered_message(void)
{
    MPI_Message message;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    if (world_rank == 0)
        MPI_Bsend(in, 1, MPI_INT, 1, TAG, WORLD);
    if (world_rank == 1) {
        MPI_Mprobe(0, TAG, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(out, 1, MPI_FLOAT, &message, MPI_STATUS_IGNORE);
    }
}

static void replaced_message(void)
{
    MPI_Sendrecv_replace(in, 1, float_if_errs(), world_rank == 0 ? 1 : MPI_PROC_NULL, TAG,
                         world_rank == 1 ? 0 : MPI_PROC_NULL, TAG, WORLD, MPI_STATUS_IGNORE);
}

static void all_send_first(void)
{
    MPI_Send(in, 1, MPI_INT, (world_rank + 1) % world_size, TAG, WORLD);
    MPI_Recv(out, 1, MPI_INT, MPI_ANY_SOURCE, TAG, WORLD, MPI_STATUS_IGNORE);
}

/* Leftovers */

static void unreceived_message(void)
{
    MPI_Request request;
    if (world_rank == 0) {
        MPI_Isend(in, 1, MPI_INT, world_size - 1, TAG, WORLD, &request);
        MPI_Request_free(&request);
    }
}

static void message_on_freed_communicator(void)
{
    MPI_Comm duplicate;
    MPI_Comm_dup(WORLD, &duplicate);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    if (world_rank == 0)
        MPI_Bsend(in, 1, MPI_INT, 1, TAG, duplicate);
    MPI_Comm_free(&duplicate);
}

static void request_left(void)
{
    MPI_Request request;
    if (errs())
        MPI_Irecv(out, 1, MPI_INT, 0, TAG, WORLD, &request);
}

/* Correct programs */

static void matching_messages(void)
{
    MPI_Datatype pair = struct_of(2, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE});
    MPI_Datatype two_pairs = struct_of(4, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE, MPI_INT, MPI_DOUBLE});
    MPI_Datatype three = struct_of(3, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE, MPI_INT});
    transmit(6, pair, 3, two_pairs);
    transmit(LONG_COUNT - 1, pair, LONG_COUNT / 2, two_pairs);
    transmit(1, three, 2, pair);
    transmit(1, MPI_INT, 1, pair);
    transmit(3, MPI_INT, 2, MPI_2INT);
    transmit(0, MPI_INT, 1, MPI_DOUBLE);
    transmit(1, pair, 100, MPI_PACKED);
    transmit(12, MPI_PACKED, 1, pair);
    transmit(1, MPI_DOUBLE, 8, MPI_BYTE);
    transmit(1, MPI_INT, 1, MPI_INT32_T);
    MPI_Type_free(&pair);
    MPI_Type_free(&two_pairs);
    MPI_Type_free(&three);
}

static void matching_collectives(void)
{
    MPI_Bcast(in, errs() ? 1 : 2, errs() ? MPI_2INT : MPI_INT, 0, WORLD);
    if (errs())
        MPI_Allreduce_c(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, WORLD);
    else
        MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, WORLD);
    /* Arguments that are not significant may be anything. */
    if (world_rank == 0)
        MPI_Gatherv(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, out, ones, offsets, MPI_INT, 0, WORLD);
    else
        MPI_Gatherv(in, 1, MPI_INT, NULL, NULL, NULL, MPI_DOUBLE, 0, WORLD);
    MPI_Comm inter = make_intercomm();
    MPI_Allgather(in, 1, world_rank % 2 ? MPI_INT : MPI_DOUBLE, out, 1, world_rank % 2 ? MPI_DOUBLE : MPI_INT,
                  inter);
    MPI_Comm_free(&inter);
}

static void nothing_left(void)
{
    MPI_Request request;
    int next = (world_rank + 1) % world_size;
    MPI_Isend(in, 1, MPI_INT, next, TAG + 1, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Isend(in, 1, MPI_INT, next, TAG, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Recv_init(out, 1, MPI_INT, MPI_ANY_SOURCE, TAG, WORLD, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(barrier_against_allreduce),
        CASE(constructor_against_barrier),
        CASE(blocking_against_nonblocking),
        CASE(broadcast_of_the_root_alone),
        CASE(root),
        CASE(nonblocking_operation),
        CASE(persistent_type),
        CASE(longer_broadcast),
        CASE(own_block),
        CASE(gatherv_count),
        CASE(scatterv_type),
        CASE(reduce_scatter_counts),
        CASE(alltoallw_type),
        CASE(neighbor_type),
        CASE(intercomm_root),
        CASE(intercomm_type),
        CASE(short_message),
        CASE(long_message),
        CASE(long_message_with_gaps),
        CASE(order_of_members),
        CASE(buffered_message),
        CASE(replaced_message),
        CASE(all_send_first),
        CASE(unreceived_message),
        CASE(message_on_freed_communicator),
        CASE(request_left),
        CASE(matching_messages),
        CASE(matching_collectives),
        CASE(nothing_left),
    };
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
