/* Messages between two ranks, in each mode of sending, receiving and completing. */
#include "operation.h"

#include <pthread.h>
#include <stdlib.h>

enum { PARTITIONS = 8, THREADS = 2, THREAD_TRIPS = 8 };

static MPI_Request send_request, receive_request;

void ping_pong(int count, MPI_Datatype type)
{
    if (rank == 0)
        MPI_Send(sent, count, type, 1, 0, comm);
    MPI_Recv(received, count, type, !rank, 0, comm, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(sent, count, type, 0, 0, comm);
}

static void latency(void)
{
    ping_pong(bytes, MPI_BYTE);
}

static void round_trip(void (*send)(void), void (*receive)(void))
{
    if (rank == 0)
        send();
    receive();
    if (rank == 1)
        send();
}

static void send_standard(void)
{
    MPI_Send(sent, bytes, MPI_BYTE, !rank, 0, comm);
}

static void receive_blocking(void)
{
    MPI_Recv(received, bytes, MPI_BYTE, !rank, 0, comm, MPI_STATUS_IGNORE);
}

/* Defines NAME as a round trip in which one of the two halves is the statements that follow. */
#define WITH_SEND(name)                            \
    static void send_##name(void);                 \
    static void name(void)                         \
    {                                              \
        round_trip(send_##name, receive_blocking); \
    }                                              \
    static void send_##name(void)

#define WITH_RECEIVE(name)                         \
    static void receive_##name(void);              \
    static void name(void)                         \
    {                                              \
        round_trip(send_standard, receive_##name); \
    }                                              \
    static void receive_##name(void)

WITH_SEND(ssend)
{
    MPI_Ssend(sent, bytes, MPI_BYTE, !rank, 0, comm);
}

WITH_SEND(bsend)
{
    MPI_Bsend(sent, bytes, MPI_BYTE, !rank, 0, comm);
}

static void attach_buffer(void)
{
    int room = WINDOW * (bytes + MPI_BSEND_OVERHEAD);
    MPI_Buffer_attach(malloc((size_t)room), room);
}

static void detach_buffer(void)
{
    void *buffer = NULL;
    MPI_Buffer_detach(&buffer, &(int){0});
    free(buffer);
}

WITH_RECEIVE(any_source)
{
    MPI_Recv(received, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &(MPI_Status){0});
}

WITH_RECEIVE(probe)
{
    MPI_Probe(!rank, 0, comm, &(MPI_Status){0});
    receive_blocking();
}

WITH_RECEIVE(iprobe)
{
    for (int has_arrived = 0; !has_arrived;)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, comm, &has_arrived, MPI_STATUS_IGNORE);
    receive_blocking();
}

WITH_RECEIVE(mprobe)
{
    MPI_Message message;
    MPI_Mprobe(!rank, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(received, bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE);
}

WITH_RECEIVE(test)
{
    MPI_Irecv(received, bytes, MPI_BYTE, !rank, 0, comm, &receive_request);
    for (int is_done = 0; !is_done;)
        MPI_Test(&receive_request, &is_done, MPI_STATUS_IGNORE);
}

static void sendrecv(void)
{
    MPI_Sendrecv(sent, bytes, MPI_BYTE, !rank, 0, received, bytes, MPI_BYTE, !rank, 0, comm,
                 MPI_STATUS_IGNORE);
}

static void sendrecv_replace(void)
{
    MPI_Sendrecv_replace(received, bytes, MPI_BYTE, !rank, 0, !rank, 0, comm, MPI_STATUS_IGNORE);
}

static void waitany(void)
{
    MPI_Request requests[2];
    MPI_Irecv(received, bytes, MPI_BYTE, !rank, 0, comm, &requests[0]);
    MPI_Isend(sent, bytes, MPI_BYTE, !rank, 0, comm, &requests[1]);
    for (int i = 0; i < 2; i++)
        MPI_Waitany(2, requests, &(int){0}, MPI_STATUS_IGNORE);
}

static void to_self(void)
{
    MPI_Sendrecv(sent, bytes, MPI_BYTE, rank, 0, received, bytes, MPI_BYTE, rank, 0, comm, MPI_STATUS_IGNORE);
}

static void open_persistent(void)
{
    MPI_Send_init(sent, bytes, MPI_BYTE, !rank, 0, comm, &send_request);
    MPI_Recv_init(received, bytes, MPI_BYTE, !rank, 0, comm, &receive_request);
}

static void open_partitioned(void)
{
    MPI_Psend_init(sent, PARTITIONS, bytes / PARTITIONS, MPI_BYTE, !rank, 0, comm, MPI_INFO_NULL,
                   &send_request);
    MPI_Precv_init(received, PARTITIONS, bytes / PARTITIONS, MPI_BYTE, !rank, 0, comm, MPI_INFO_NULL,
                   &receive_request);
}

static void free_requests(void)
{
    MPI_Request_free(&send_request);
    MPI_Request_free(&receive_request);
}

static void receive_persistent(void)
{
    MPI_Start(&receive_request);
    MPI_Wait(&receive_request, MPI_STATUS_IGNORE);
}

static void send_persistent(void)
{
    MPI_Start(&send_request);
    MPI_Wait(&send_request, MPI_STATUS_IGNORE);
}

static void persistent(void)
{
    round_trip(send_persistent, receive_persistent);
}

static void send_partitioned(void)
{
    MPI_Start(&send_request);
    for (int partition = 0; partition < PARTITIONS; partition++)
        MPI_Pready(partition, send_request);
    MPI_Wait(&send_request, MPI_STATUS_IGNORE);
}

static void partitioned(void)
{
    round_trip(send_partitioned, receive_persistent);
}

static void stream(void)
{
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++) {
        if (rank == 0)
            MPI_Isend(sent, bytes, MPI_BYTE, 1, 0, comm, &requests[i]);
        else
            MPI_Irecv(received + (size_t)i * bytes, bytes, MPI_BYTE, 0, 0, comm, &requests[i]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, comm, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, comm);
}

/* For these two, BYTES is the number of empty messages that wait to be matched, last first. */
static void match(int is_posted)
{
    MPI_Request *requests = (MPI_Request *)received;
    int starter = is_posted ? 1 : 0;
    for (int tag = 0; rank == starter && tag < bytes; tag++)
        is_posted ? MPI_Irecv(NULL, 0, MPI_BYTE, 0, tag, comm, &requests[tag])
                  : MPI_Isend(NULL, 0, MPI_BYTE, 1, tag, comm, &requests[tag]);
    MPI_Barrier(comm);
    for (int tag = bytes - 1; rank != starter && tag >= 0; tag--)
        is_posted ? MPI_Send(NULL, 0, MPI_BYTE, 1, tag, comm)
                  : MPI_Recv(NULL, 0, MPI_BYTE, 0, tag, comm, MPI_STATUS_IGNORE);
    MPI_Waitall(rank == starter ? bytes : 0, requests, MPI_STATUSES_IGNORE);
}

static void posted(void)
{
    match(1);
}

static void unexpected(void)
{
    match(0);
}

static void *exchange_on_own_tag(void *number)
{
    int tag = *(int *)number;
    for (int trip = 0; trip < THREAD_TRIPS; trip++)
        MPI_Sendrecv(sent, bytes, MPI_BYTE, !rank, tag, received + (size_t)tag * bytes, bytes, MPI_BYTE,
                     !rank, tag, comm, MPI_STATUS_IGNORE);
    return NULL;
}

/* Needs the option `multiple`. The time includes starting the threads. */
static void threads(void)
{
    pthread_t started[THREADS];
    int tags[THREADS];
    for (int i = 0; i < THREADS; i++) {
        tags[i] = i;
        if (pthread_create(&started[i], NULL, exchange_on_own_tag, &tags[i]) != 0)
            abort();
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(started[i], NULL);
}

const struct operation point_to_point_operations[] = {
    {"latency", latency, 2, NULL, NULL},
    {"ssend", ssend, 2, NULL, NULL},
    {"bsend", bsend, 2, attach_buffer, detach_buffer},
    {"any_source", any_source, 2, NULL, NULL},
    {"probe", probe, 2, NULL, NULL},
    {"iprobe", iprobe, 2, NULL, NULL},
    {"mprobe", mprobe, 2, NULL, NULL},
    {"test", test, 2, NULL, NULL},
    {"sendrecv", sendrecv, 1, NULL, NULL},
    {"sendrecv_replace", sendrecv_replace, 1, NULL, NULL},
    {"waitany", waitany, 1, NULL, NULL},
    {"to_self", to_self, 1, NULL, NULL},
    {"persistent", persistent, 2, open_persistent, free_requests},
    {"partitioned", partitioned, 2, open_partitioned, free_requests},
    {"stream", stream, WINDOW, NULL, NULL},
    {"posted", posted, 0, NULL, NULL},
    {"unexpected", unexpected, 0, NULL, NULL},
    {"threads", threads, THREADS *THREAD_TRIPS, NULL, NULL},
    {0},
};
