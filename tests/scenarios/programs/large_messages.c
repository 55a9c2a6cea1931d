/* The large-count forms of point-to-point communication, the buffers of buffered sends, and statuses. On 2
 * ranks. */
#include "check.h"

#include <stdbool.h>

enum { COUNT = 3, TAG = 5 };

/* The count of every receive. Cut to 32 bits it would be 1, and the message would be truncated. */
#define HUGE_COUNT (((MPI_Count)1 << 32) + 1)
#define PEER (1 - world_rank)
#define TO_PEER sent, COUNT, MPI_INT, PEER, TAG
#define FROM_PEER received, HUGE_COUNT, MPI_INT, PEER, TAG

static int sent[COUNT], received[COUNT], exchanges;
static MPI_Status status;

static void prepare(void)
{
    exchanges++;
    for (int i = 0; i < COUNT; i++)
        sent[i] = 100 * exchanges + 10 * world_rank + i;
}

static void expect_message(const int *data)
{
    MPI_Count count = 0;
    MPI_Get_elements_c(&status, MPI_INT, &count);
    CHECK(count == COUNT && status.MPI_SOURCE == PEER && status.MPI_TAG == TAG);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(data[i], 100 * exchanges + 10 * PEER + i);
}

enum mode { STANDARD, BUFFERED, SYNCHRONOUS, READY, MODES };

static void send_blocking(enum mode mode)
{
    (mode == STANDARD      ? MPI_Send_c
     : mode == BUFFERED    ? MPI_Bsend_c
     : mode == SYNCHRONOUS ? MPI_Ssend_c
                           : MPI_Rsend_c)(TO_PEER, MPI_COMM_WORLD);
}

static void start_send(enum mode mode, MPI_Request *request)
{
    (mode == STANDARD      ? MPI_Isend_c
     : mode == BUFFERED    ? MPI_Ibsend_c
     : mode == SYNCHRONOUS ? MPI_Issend_c
                           : MPI_Irsend_c)(TO_PEER, MPI_COMM_WORLD, request);
}

static void create_send(enum mode mode, MPI_Request *request)
{
    (mode == STANDARD      ? MPI_Send_init_c
     : mode == BUFFERED    ? MPI_Bsend_init_c
     : mode == SYNCHRONOUS ? MPI_Ssend_init_c
                           : MPI_Rsend_init_c)(TO_PEER, MPI_COMM_WORLD, request);
}

/* Both ranks have posted their receives when this returns, as the ready mode demands. */
static MPI_Request post_receive(void)
{
    MPI_Request receive;
    prepare();
    MPI_Irecv_c(FROM_PEER, MPI_COMM_WORLD, &receive);
    MPI_Barrier(MPI_COMM_WORLD);
    return receive;
}

static void finish(MPI_Request *send, MPI_Request *receive)
{
    MPI_Wait(send, MPI_STATUS_IGNORE);
    MPI_Wait(receive, &status);
    expect_message(received);
}

static void every_mode_of_sending(void)
{
    static char buffer[4 * (sizeof sent + MPI_BSEND_OVERHEAD)];
    MPI_Request send = MPI_REQUEST_NULL, receive;
    MPI_Buffer_attach_c(buffer, sizeof buffer);
    for (enum mode mode = STANDARD; mode < MODES; mode++) {
        receive = post_receive();
        send_blocking(mode);
        finish(&send, &receive);

        receive = post_receive();
        start_send(mode, &send);
        finish(&send, &receive);

        create_send(mode, &send);
        MPI_Recv_init_c(FROM_PEER, MPI_COMM_WORLD, &receive);
        prepare();
        MPI_Start(&receive);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Start(&send);
        finish(&send, &receive);
        MPI_Request_free(&send);
        MPI_Request_free(&receive);
    }
    receive = post_receive();
    MPI_Irsend(TO_PEER, MPI_COMM_WORLD, &send);
    finish(&send, &receive);

    void *detached = NULL;
    MPI_Count size = 0;
    MPI_Buffer_detach_c(&detached, &size);
    CHECK(detached == buffer && size == sizeof buffer);
}

static void a_synchronous_send_waits_for_its_receive(void)
{
    for (int persistent = 0; persistent < 2; persistent++) {
        MPI_Request send, receive;
        int done = true;
        prepare();
        (persistent ? create_send : start_send)(SYNCHRONOUS, &send);
        if (persistent)
            MPI_Start(&send);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Test(&send, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Irecv_c(FROM_PEER, MPI_COMM_WORLD, &receive);
        finish(&send, &receive);
        if (persistent)
            MPI_Request_free(&send);
    }
}

static void exchanges_and_matched_receives(void)
{
    MPI_Request send, receive;
    MPI_Message message;
    prepare();
    MPI_Sendrecv_c(TO_PEER, FROM_PEER, MPI_COMM_WORLD, &status);
    expect_message(received);
    prepare();
    MPI_Isendrecv_c(TO_PEER, FROM_PEER, MPI_COMM_WORLD, &receive);
    MPI_Wait(&receive, &status);
    expect_message(received);
    prepare();
    MPI_Sendrecv_replace_c(TO_PEER, PEER, TAG, MPI_COMM_WORLD, &status);
    expect_message(sent);
    prepare();
    MPI_Isendrecv_replace_c(TO_PEER, PEER, TAG, MPI_COMM_WORLD, &receive);
    MPI_Wait(&receive, &status);
    expect_message(sent);
    prepare();
    start_send(STANDARD, &send);
    MPI_Recv_c(FROM_PEER, MPI_COMM_WORLD, &status);
    expect_message(received);
    MPI_Wait(&send, MPI_STATUS_IGNORE);

    for (int blocking = 0; blocking < 2; blocking++) {
        prepare();
        start_send(STANDARD, &send);
        MPI_Mprobe(PEER, TAG, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
        if (blocking) {
            MPI_Mrecv_c(received, HUGE_COUNT, MPI_INT, &message, &status);
        } else {
            MPI_Imrecv_c(received, HUGE_COUNT, MPI_INT, &message, &receive);
            MPI_Wait(&receive, &status);
        }
        CHECK(message == MPI_MESSAGE_NULL);
        expect_message(received);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
    }
}

/* A buffer has room for one message that is too long to be eager, so the next fits only after a flush. */
enum { LONG_BYTES = 1 << 20 };
static char room[LONG_BYTES + MPI_BSEND_OVERHEAD], outgoing[LONG_BYTES], incoming[LONG_BYTES];

static void send_buffered(MPI_Comm comm)
{
    memset(outgoing, ++exchanges, LONG_BYTES);
    CHECK_EQUAL(MPI_Bsend_c(outgoing, LONG_BYTES, MPI_BYTE, 0, TAG, comm), MPI_SUCCESS);
    memset(outgoing, 0, LONG_BYTES);
    CHECK_CLASS(MPI_Bsend_c(outgoing, LONG_BYTES, MPI_BYTE, 0, TAG, comm), MPI_ERR_BUFFER);
}

static MPI_Request receive_buffered(MPI_Comm comm)
{
    MPI_Request receive;
    MPI_Irecv(incoming, LONG_BYTES, MPI_BYTE, 0, TAG, comm, &receive);
    return receive;
}

static void expect_buffered(MPI_Request receive)
{
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    CHECK(incoming[0] == (char)exchanges && incoming[LONG_BYTES - 1] == (char)exchanges);
}

static void expect_flush_after_receive(MPI_Request flush, MPI_Comm comm)
{
    int done = true;
    MPI_Test(&flush, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    expect_buffered(receive_buffered(comm));
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
}

static void buffers_of_the_process_and_of_a_communicator(void)
{
    MPI_Request flush;
    void *detached = NULL;
    MPI_Count size = 0;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Buffer_attach_c(room, sizeof room);
    send_buffered(MPI_COMM_SELF);
    MPI_Buffer_iflush(&flush);
    expect_flush_after_receive(flush, MPI_COMM_SELF);
    MPI_Buffer_detach_c(&detached, &size);

    MPI_Comm_attach_buffer_c(MPI_COMM_SELF, room, sizeof room);
    for (int round = 0; round < 2; round++) {
        send_buffered(MPI_COMM_SELF);
        MPI_Request receive = receive_buffered(MPI_COMM_SELF);
        CHECK_EQUAL(MPI_Comm_flush_buffer(MPI_COMM_SELF), MPI_SUCCESS);
        memset(room, 0, sizeof room);
        expect_buffered(receive);
    }
    size = 0;
    MPI_Comm_detach_buffer_c(MPI_COMM_SELF, &detached, &size);
    CHECK(detached == room && size == sizeof room);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

static void buffers_of_a_session(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Request flush;
    void *detached = NULL;
    int size = 0;
    MPI_Count large_size = 0;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    MPI_Comm_create_from_group(group, "buffers", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);

    MPI_Session_attach_buffer(session, room, sizeof room);
    send_buffered(comm);
    MPI_Session_iflush_buffer(session, &flush);
    expect_flush_after_receive(flush, comm);
    MPI_Session_detach_buffer(session, &detached, &size);
    CHECK(detached == room && size == sizeof room);

    MPI_Session_attach_buffer_c(session, room, sizeof room);
    send_buffered(comm);
    MPI_Request receive = receive_buffered(comm);
    MPI_Session_flush_buffer(session);
    memset(room, 0, sizeof room);
    expect_buffered(receive);
    MPI_Session_detach_buffer_c(session, &detached, &large_size);
    CHECK(detached == room && large_size == sizeof room);
    CHECK_CLASS(MPI_Bsend(outgoing, LONG_BYTES, MPI_BYTE, 0, TAG, comm), MPI_ERR_BUFFER);

    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

static void partitions_are_made_ready_in_groups(void)
{
    enum { PARTITIONS = 5 };
    int data[PARTITIONS] = {0};
    MPI_Request request;
    if (world_rank == 0) {
        MPI_Psend_init(data, PARTITIONS, 1, MPI_INT, 1, TAG, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
        for (int i = 1; i <= 3; i++)
            data[i] = i;
        MPI_Pready_range(1, 3, request);
        data[4] = 4;
        MPI_Pready_list(2, (int[]){4, 0}, request);
    } else {
        MPI_Precv_init(data, PARTITIONS, 1, MPI_INT, 0, TAG, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < PARTITIONS; i++)
        CHECK_EQUAL(data[i], i);
    MPI_Request_free(&request);
}

static void a_status_holds_large_counts(void)
{
    MPI_Count count = 0;
    int small = 0;
    MPI_Status_set_elements_c(&status, MPI_INT, HUGE_COUNT);
    MPI_Get_elements_x(&status, MPI_INT, &count);
    CHECK_EQUAL(count, HUGE_COUNT);
    MPI_Get_elements(&status, MPI_INT, &small);
    CHECK_EQUAL(small, MPI_UNDEFINED);
    MPI_Status_set_elements_x(&status, MPI_DOUBLE, 2 * HUGE_COUNT);
    MPI_Get_count_c(&status, MPI_DOUBLE, &count);
    CHECK_EQUAL(count, 2 * HUGE_COUNT);
    MPI_Status_set_error(&status, MPI_ERR_TAG);
    MPI_Status_get_error(&status, &small);
    CHECK(small == MPI_ERR_TAG && status.MPI_ERROR == MPI_ERR_TAG);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {
        CASE(every_mode_of_sending),          CASE(a_synchronous_send_waits_for_its_receive),
        CASE(exchanges_and_matched_receives), CASE(buffers_of_the_process_and_of_a_communicator),
        CASE(buffers_of_a_session),           CASE(partitions_are_made_ready_in_groups),
        CASE(a_status_holds_large_counts)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
