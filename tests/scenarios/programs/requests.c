/* Starting and completing requests in every way, on 2 ranks that do the same. */
#include "check.h"

#include <pthread.h>

#define OTHER (1 - world_rank)

enum { POSTED = 4, LARGE = 300000 };

/* Receives with the tags 0 to 3. The last is made null. */
static void post(int *values, MPI_Request *requests)
{
    for (int tag = 0; tag < POSTED - 1; tag++)
        MPI_Irecv(&values[tag], 1, MPI_INT, OTHER, tag, MPI_COMM_WORLD, &requests[tag]);
    requests[POSTED - 1] = MPI_REQUEST_NULL;
}

/* No rank sends before both have checked what came earlier. */
static void release(int tag)
{
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Rsend(&(int){10 + tag}, 1, MPI_INT, OTHER, tag, MPI_COMM_WORLD);
}

static void waits_take_what_is_complete(void)
{
    int values[POSTED], indices[POSTED], index, count;
    MPI_Request requests[POSTED];
    MPI_Status statuses[POSTED];
    post(values, requests);
    release(2);
    MPI_Waitany(POSTED, requests, &index, statuses);
    CHECK(index == 2 && values[2] == 12 && statuses->MPI_TAG == 2 && requests[2] == MPI_REQUEST_NULL);
    for (int tag = 1; tag >= 0; tag--) {
        release(tag);
        MPI_Waitsome(POSTED, requests, &count, indices, statuses);
        CHECK(count == 1 && indices[0] == tag && statuses->MPI_TAG == tag && values[tag] == 10 + tag);
    }
    MPI_Waitany(POSTED, requests, &index, statuses);
    MPI_Waitsome(POSTED, requests, &count, indices, MPI_STATUSES_IGNORE);
    CHECK(index == MPI_UNDEFINED && count == MPI_UNDEFINED && statuses->MPI_SOURCE == MPI_ANY_SOURCE);
}

static void tests_make_progress(void)
{
    int values[POSTED], indices[POSTED], index, count = 0, flag;
    MPI_Request requests[POSTED];
    MPI_Status statuses[POSTED];
    post(values, requests);
    MPI_Testany(POSTED, requests, &index, &flag, statuses);
    CHECK(!flag && index == MPI_UNDEFINED);
    for (release(1); !flag;)
        MPI_Testany(POSTED, requests, &index, &flag, statuses);
    CHECK(index == 1 && values[1] == 11);
    for (release(2); !count;)
        MPI_Testsome(POSTED, requests, &count, indices, statuses);
    MPI_Testall(POSTED, requests, &flag, statuses);
    CHECK(count == 1 && indices[0] == 2 && !flag);
    for (release(0); !flag;)
        MPI_Testall(POSTED, requests, &flag, statuses);
    CHECK(values[0] == 10 && statuses[0].MPI_SOURCE == OTHER && statuses[1].MPI_TAG == MPI_ANY_TAG);
}

static void asking_leaves_a_request_active(void)
{
    int values[POSTED], indices[POSTED], index, count, flag = 0;
    MPI_Request requests[POSTED];
    MPI_Status statuses[POSTED];
    post(values, requests);
    for (release(1); !flag;)
        MPI_Request_get_status(requests[1], &flag, statuses);
    MPI_Request_get_status_any(POSTED, requests, &index, &flag, statuses);
    MPI_Request_get_status_some(POSTED, requests, &count, indices, statuses);
    CHECK(flag && index == 1 && count == 1 && indices[0] == 1);
    MPI_Request_get_status_all(POSTED, requests, &flag, statuses);
    CHECK(!flag);
    release(0);
    release(2);
    MPI_Waitall(POSTED, requests, statuses);
    CHECK(statuses[1].MPI_TAG == 1 && values[1] == 11);
}

static void one_failure_is_told_in_its_status(void)
{
    int values[2] = {1, 2}, heard[2];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int tag = 0; tag < 2; tag++)
        MPI_Irecv(&heard[tag], 1, MPI_INT, OTHER, tag, comm, &requests[tag]);
    for (int tag = 0; tag < 2; tag++)
        MPI_Send(values, tag + 1, MPI_INT, OTHER, tag, comm);
    CHECK_CLASS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);
    MPI_Comm_free(&comm);
}

static void exchanges_and_matched_probes(void)
{
    static int values[LARGE], heard[LARGE];
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Status status;
    int flag = 0;
    values[LARGE - 1] = 1 + world_rank;
    MPI_Isendrecv(values, LARGE, MPI_INT, OTHER, 0, heard, LARGE, MPI_INT, OTHER, 0, MPI_COMM_WORLD,
                  requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Isendrecv_replace(values, LARGE, MPI_INT, OTHER, 1, OTHER, 1, MPI_COMM_WORLD, requests);
    MPI_Wait(requests, &status);
    CHECK(values[LARGE - 1] == 1 + OTHER && heard[LARGE - 1] == 1 + OTHER && status.MPI_TAG == 1);
    MPI_Isend(values, LARGE, MPI_INT, OTHER, 2, MPI_COMM_WORLD, &requests[0]);
    while (!flag)
        MPI_Improbe(OTHER, 2, MPI_COMM_WORLD, &flag, &message, &status);
    MPI_Iprobe(OTHER, 2, MPI_COMM_WORLD, &flag, &status);
    MPI_Imrecv(heard, LARGE, MPI_INT, &message, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(!flag && message == MPI_MESSAGE_NULL && heard[LARGE - 1] == 1 + world_rank);
}

static void persistent_sends_keep_their_modes(void)
{
    int (*const inits[])(const void *, int, MPI_Datatype, int, int, MPI_Comm,
                         MPI_Request *) = {MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    int value, heard, flag, size;
    void *detached;
    MPI_Request send, receive;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int mode = 0; mode < 3; mode++) {
        inits[mode](&value, 1, MPI_INT, OTHER, 0, MPI_COMM_WORLD, &send);
        for (value = 0; value < 3; value++) {
            if (inits[mode] != MPI_Rsend_init) {
                MPI_Start(&send);
                MPI_Request_get_status(send, &flag, MPI_STATUS_IGNORE);
                CHECK_EQUAL(flag, inits[mode] == MPI_Bsend_init);
                MPI_Barrier(MPI_COMM_WORLD);
            }
            MPI_Irecv(&heard, 1, MPI_INT, OTHER, 0, MPI_COMM_WORLD, &receive);
            MPI_Barrier(MPI_COMM_WORLD);
            if (inits[mode] == MPI_Rsend_init)
                MPI_Start(&send);
            MPI_Wait(&send, MPI_STATUS_IGNORE);
            MPI_Wait(&receive, MPI_STATUS_IGNORE);
            CHECK_EQUAL(heard, value);
        }
        MPI_Request_free(&send);
    }
    MPI_Buffer_flush();
    MPI_Buffer_detach(&detached, &size);
    CHECK(detached == MPI_BUFFER_AUTOMATIC);
}

static void a_communicator_has_a_buffer_of_its_own(void)
{
    static char room[LARGE * sizeof(int) + MPI_BSEND_OVERHEAD];
    static int values[LARGE];
    MPI_Comm comm;
    MPI_Request request;
    void *detached;
    int size, flag;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_attach_buffer(comm, room, sizeof room);
    values[LARGE - 1] = 7;
    MPI_Ibsend(values, LARGE, MPI_INT, OTHER, 0, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    values[LARGE - 1] = 0;
    CHECK_CLASS(MPI_Bsend(values, LARGE, MPI_INT, OTHER, 0, comm), MPI_ERR_BUFFER);
    MPI_Comm_iflush_buffer(comm, &request);
    MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
    MPI_Recv(values, LARGE, MPI_INT, OTHER, 0, comm, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_detach_buffer(comm, &detached, &size);
    CHECK(!flag && values[LARGE - 1] == 7 && detached == room && size == sizeof room);
    MPI_Comm_free(&comm);
}

struct chore {
    MPI_Request request;
    int cancels, frees;
};

static int describe_chore(void *chore, MPI_Status *status)
{
    MPI_Status_set_source(status, 5);
    MPI_Status_set_tag(status, 6);
    MPI_Status_set_elements(status, MPI_SHORT, 7);
    return MPI_Status_set_cancelled(status, ((struct chore *)chore)->cancels);
}

static int free_chore(void *chore)
{
    ((struct chore *)chore)->frees++;
    return MPI_SUCCESS;
}

static int cancel_chore(void *chore, int is_complete)
{
    ((struct chore *)chore)->cancels += !is_complete;
    return MPI_SUCCESS;
}

static void *finish_chore(void *chore)
{
    MPI_Grequest_complete(((struct chore *)chore)->request);
    return NULL;
}

static void another_thread_completes_a_generalized_request(void)
{
    struct chore chore = {0};
    MPI_Status status;
    pthread_t thread;
    int source, tag, count, flag;
    MPI_Grequest_start(describe_chore, free_chore, cancel_chore, &chore, &chore.request);
    MPI_Request request = chore.request;
    MPI_Cancel(&request);
    MPI_Test(&request, &flag, &status);
    CHECK(!flag && chore.cancels == 1 && chore.frees == 0);
    pthread_create(&thread, NULL, finish_chore, &chore);
    MPI_Wait(&request, &status);
    pthread_join(thread, NULL);
    MPI_Status_get_source(&status, &source);
    MPI_Status_get_tag(&status, &tag);
    MPI_Get_elements(&status, MPI_SHORT, &count);
    MPI_Test_cancelled(&status, &flag);
    CHECK(source == 5 && tag == 6 && count == 7 && flag && chore.frees == 1);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(waits_take_what_is_complete),
                                      CASE(tests_make_progress),
                                      CASE(asking_leaves_a_request_active),
                                      CASE(one_failure_is_told_in_its_status),
                                      CASE(exchanges_and_matched_probes),
                                      CASE(persistent_sends_keep_their_modes),
                                      CASE(a_communicator_has_a_buffer_of_its_own),
                                      CASE(another_thread_completes_a_generalized_request)};
    return RUN_CASES(argc, argv, MPI_THREAD_MULTIPLE, cases);
}
