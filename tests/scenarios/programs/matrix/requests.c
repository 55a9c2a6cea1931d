/* Buffered sends, partitioned operations and generalized requests, and waits for several requests. */
#include "matrix.h"

#define LARGE_TO_VICTIM source_data, LARGE, MPI_INT, VICTIM, 0, c->comm
#define IGNORE MPI_STATUS_IGNORE

/* Buffered sends. Their errors have no place to go, so a flush succeeds once they have ended. */

static void attach_to_comm(struct cell *c)
{
    MUST(MPI_Comm_attach_buffer(c->comm, MPI_BUFFER_AUTOMATIC, 0));
}
static const struct setup comm_buffer = {.prepare = attach_to_comm};

ROW(comm_buffer, fails_if_it_is_late, MPI_Bsend(LARGE_TO_VICTIM));
ROW(comm_buffer, fails_if_it_is_late, WAIT(MPI_Ibsend(LARGE_TO_VICTIM, &c->request)));
ROW(comm_buffer, fails_if_it_is_late, START_AND_WAIT(MPI_Bsend_init(LARGE_TO_VICTIM, &c->request)));
STARTED_ROW(comm_buffer, waits_and_succeeds, MPI_Bsend(LARGE_TO_VICTIM), MPI_Comm_flush_buffer(c->comm));
STARTED_ROW(comm_buffer, waits_and_succeeds, MPI_Bsend(LARGE_TO_VICTIM),
            MPI_Comm_detach_buffer(c->comm, &(void *){0}, &c->flag));
REQUEST_ROW(comm_buffer, succeeds, MPI_Ibsend(source_data, 1, MPI_INT, VICTIM, 0, c->comm, &c->request));
REQUEST_ROW(comm_buffer, waits_and_succeeds,
            THEN(MPI_Bsend(LARGE_TO_VICTIM), MPI_Comm_iflush_buffer(c->comm, &c->request)));

/* The cells share the process's buffer, so it may be attached already. The send fails if it is late. */
static int fill_process_buffer(struct cell *c)
{
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(LARGE_TO_VICTIM);
    return MPI_SUCCESS;
}

ROW(alone, waits_and_succeeds, THEN(fill_process_buffer(c), MPI_Buffer_flush()));
ROW(alone, waits_and_succeeds, THEN(fill_process_buffer(c), WAIT(MPI_Buffer_iflush(&c->request))));
ROW(alone, waits_and_succeeds, THEN(fill_process_buffer(c), MPI_Buffer_detach(&(void *){0}, &c->flag)));

static void attach_to_session(struct cell *c)
{
    MUST(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &c->session));
    MUST(MPI_Group_from_session_pset(c->session, "mpi://WORLD", &c->group));
    MUST(MPI_Comm_free(&c->comm));
    MUST(MPI_Comm_create_from_group(c->group, "buffer", MPI_INFO_NULL, MPI_ERRORS_RETURN, &c->comm));
    MUST(MPI_Session_attach_buffer(c->session, MPI_BUFFER_AUTOMATIC, 0));
}
/* A session raises the thread level for good. */
static const struct setup session_buffer = {.prepare = attach_to_session, .needs_threads = true};

static int free_handles(struct cell *c)
{
    return THEN(MPI_Group_free(&c->group), MPI_Comm_free(&c->comm));
}

STARTED_ROW(session_buffer, waits_and_succeeds, MPI_Bsend(LARGE_TO_VICTIM),
            MPI_Session_flush_buffer(c->session));
STARTED_ROW(session_buffer, waits_and_succeeds, MPI_Bsend(LARGE_TO_VICTIM),
            WAIT(MPI_Session_iflush_buffer(c->session, &c->request)));
STARTED_ROW(session_buffer, waits_and_succeeds, MPI_Bsend(LARGE_TO_VICTIM),
            MPI_Session_detach_buffer(c->session, &(void *){0}, &c->flag));
STARTED_ROW(session_buffer, succeeds, MPI_Bsend(LARGE_TO_VICTIM),
            THEN(free_handles(c), MPI_Session_finalize(&c->session)));

/* Partitioned operations. */

/* Each that is sent is a message that waits for its receive. */
#define PARTITIONS_WITH(peer, buffer, count) \
    buffer, 2, count, MPI_INT, peer, 0, c->comm, MPI_INFO_NULL, &c->request
#define PARTITIONS(buffer, count) PARTITIONS_WITH(VICTIM, buffer, count)
#define STARTED_SEND START(MPI_Psend_init(PARTITIONS(source_data, LARGE)))

ROW(alone, waits_and_fails, START_AND_WAIT(MPI_Precv_init(PARTITIONS(c->data, LARGE / 2))));
ROW(alone, waits_and_fails, START_AND_WAIT(MPI_Psend_init(PARTITIONS(source_data, LARGE))));
STARTED_ROW(alone, waits_and_fails, STARTED_SEND, WAIT(MPI_Pready(0, c->request)));
STARTED_ROW(alone, waits_and_fails, STARTED_SEND, WAIT(MPI_Pready_range(0, 1, c->request)));
STARTED_ROW(alone, waits_and_fails, STARTED_SEND, WAIT(MPI_Pready_list(2, ((int[]){1, 0}), c->request)));
STARTED_ROW(alone, waits_and_fails, START(MPI_Precv_init(PARTITIONS(c->data, LARGE / 2))),
            POLL(MPI_Parrived(c->request, 0, &c->flag)));
REQUEST_ROW(alone, succeeds, MPI_Psend_init(PARTITIONS(source_data, LARGE)));
REQUEST_ROW(alone, waits_and_fails, STARTED_SEND);
REQUEST_ROW(alone, waits_and_fails, THEN(STARTED_SEND, MPI_Pready_range(0, 1, c->request)));
REQUEST_ROW(alone, waits_and_fails, START(MPI_Precv_init(PARTITIONS(c->data, LARGE / 2))));

/* The survivors go on with each other, also once the communicator's collectives have been ended: the
 * bystander's broadcast, which the observer stays away from, fails only then. */
static int send_partitions_between_survivors(struct cell *c)
{
    if (rank == OBSERVER)
        return START_AND_WAIT(MPI_Precv_init(PARTITIONS_WITH(BYSTANDER, c->data, LARGE / 2)));
    REQUIRE(MPI_Bcast(c->data, 1, MPI_INT, OBSERVER, c->comm) != MPI_SUCCESS);
    MUST(START(MPI_Psend_init(PARTITIONS_WITH(OBSERVER, source_data, LARGE / 2))));
    return WAIT(MPI_Pready_range(0, 1, c->request));
}
static const struct expectation outlasts_a_death = {.classes = {MPI_SUCCESS, NOT_APPLICABLE, NOT_APPLICABLE}};

ROW(together, outlasts_a_death, send_partitions_between_survivors(c));

/* A generalized request waits only for its user. It must not keep a wait for several from reporting a loss,
 * and neither must a receive from a survivor that has nothing to send. */

static int query(__attribute__((unused)) void *state, __attribute__((unused)) MPI_Status *status)
{
    return MPI_SUCCESS;
}

static int release(__attribute__((unused)) void *state)
{
    return MPI_SUCCESS;
}

static int cancel(__attribute__((unused)) void *state, __attribute__((unused)) int is_complete)
{
    return MPI_SUCCESS;
}

static int wait_for_several(struct cell *c)
{
    MPI_Request requests[3];
    MPI_Status statuses[3];
    int indices[3] = {2}, count = 1, error;
    MUST(MPI_Grequest_start(query, release, cancel, NULL, &requests[0]));
    MUST(MPI_Irecv(NULL, 0, MPI_INT, BYSTANDER, 0, MPI_COMM_WORLD, &requests[1]));
    MUST(MPI_Irecv(NULL, 0, MPI_INT, VICTIM, 0, c->comm, &requests[2]));
    if (c->variant == 0) {
        error = MPI_Waitany(3, requests, indices, IGNORE);
    } else if (c->variant == 1) {
        REQUIRE(MPI_Waitsome(3, requests, &count, indices, statuses) != MPI_SUCCESS);
        error = statuses[0].MPI_ERROR;
    } else {
        REQUIRE(MPI_Waitall(3, requests, statuses) != MPI_SUCCESS);
        REQUIRE(statuses[0].MPI_ERROR == MPI_ERR_PENDING && statuses[1].MPI_ERROR == MPI_ERR_PENDING);
        error = statuses[2].MPI_ERROR;
    }
    REQUIRE(count == 1 && indices[0] == 2);
    MUST(MPI_Grequest_complete(requests[0]));
    MUST(MPI_Cancel(&requests[1]));
    MUST(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
    return error;
}
static const struct setup any_some_or_all = {.variants = 3};

ROW(any_some_or_all, waits_and_fails, wait_for_several(c));
REQUEST_ROW(alone, succeeds,
            THEN(MPI_Grequest_start(query, release, cancel, NULL, &c->request),
                 MPI_Grequest_complete(c->request)));
