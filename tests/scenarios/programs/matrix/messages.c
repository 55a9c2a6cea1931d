/* Point-to-point calls, and their requests in each state. */
#include "matrix.h"

#define SMALL_TO_VICTIM source_data, 1, MPI_INT, VICTIM, 0, c->comm
#define LARGE_TO_VICTIM source_data, LARGE, MPI_INT, VICTIM, 0, c->comm
#define FROM(source) c->data, LARGE, MPI_INT, source, 0, c->comm
#define IGNORE MPI_STATUS_IGNORE

/* The victim has done nothing. */

ROW(alone, fails_if_it_is_late, MPI_Send(SMALL_TO_VICTIM));
ROW(alone, waits_and_fails, MPI_Send(LARGE_TO_VICTIM));
ROW(alone, waits_and_fails, MPI_Send(source_data, 1, strided, VICTIM, 0, c->comm));
ROW(alone, waits_and_fails, MPI_Ssend(SMALL_TO_VICTIM));
ROW(alone, fails_if_it_is_late, WAIT(MPI_Isend(SMALL_TO_VICTIM, &c->request)));
ROW(alone, waits_and_fails, WAIT(MPI_Isend(LARGE_TO_VICTIM, &c->request)));
ROW(alone, waits_and_fails, WAIT(MPI_Issend(SMALL_TO_VICTIM, &c->request)));
ROW(alone, waits_and_fails, START_AND_WAIT(MPI_Send_init(LARGE_TO_VICTIM, &c->request)));
STARTED_ROW(alone, waits_and_fails, MPI_Ssend_init(SMALL_TO_VICTIM, &c->request),
            WAIT(MPI_Start(&c->request)));
ROW(alone, waits_and_fails, MPI_Recv(FROM(VICTIM), IGNORE));
ROW(alone, waits_and_fails, WAIT(MPI_Irecv(FROM(VICTIM), &c->request)));
STARTED_ROW(alone, waits_and_fails, MPI_Recv_init(FROM(VICTIM), &c->request),
            WAIT(MPI_Startall(1, &c->request)));
ROW(alone, waits_and_fails, MPI_Sendrecv(source_data, 1, MPI_INT, VICTIM, 0, FROM(VICTIM), IGNORE));
ROW(alone, waits_and_fails,
    MPI_Sendrecv(source_data, LARGE, MPI_INT, VICTIM, 0, FROM(MPI_PROC_NULL), IGNORE));
ROW(alone, waits_and_fails,
    WAIT(MPI_Isendrecv(source_data, 1, MPI_INT, VICTIM, 0, FROM(VICTIM), &c->request)));
ROW(alone, waits_and_fails,
    MPI_Sendrecv_replace(c->data, LARGE, MPI_INT, VICTIM, 0, VICTIM, 0, c->comm, IGNORE));
ROW(alone, waits_and_fails,
    WAIT(MPI_Isendrecv_replace(c->data, 1, MPI_INT, VICTIM, 0, VICTIM, 0, c->comm, &c->request)));
ROW(alone, waits_and_fails, MPI_Probe(VICTIM, 0, c->comm, IGNORE));
ROW(alone, waits_and_fails, MPI_Mprobe(VICTIM, 0, c->comm, &c->message, IGNORE));
ROW(alone, waits_and_fails, POLL(MPI_Iprobe(VICTIM, 0, c->comm, &c->flag, IGNORE)));
ROW(alone, waits_and_fails, POLL(MPI_Improbe(VICTIM, 0, c->comm, &c->flag, &c->message, IGNORE)));

REQUEST_ROW(alone, waits_and_fails, MPI_Isend(LARGE_TO_VICTIM, &c->request));
REQUEST_ROW(alone, waits_and_fails, MPI_Issend(SMALL_TO_VICTIM, &c->request));
REQUEST_ROW(alone, waits_and_fails, MPI_Irecv(FROM(VICTIM), &c->request));
REQUEST_ROW(alone, waits_and_fails,
            MPI_Isendrecv(source_data, LARGE, MPI_INT, VICTIM, 0, FROM(VICTIM), &c->request));
REQUEST_ROW(alone, waits_and_fails, START(MPI_Send_init(LARGE_TO_VICTIM, &c->request)));
REQUEST_ROW(alone, waits_and_fails, START(MPI_Recv_init(FROM(VICTIM), &c->request)));

/* Inactive and cancelled requests. Only the receiver can say that a send is cancelled. */

REQUEST_ROW(alone, succeeds, MPI_Recv_init(FROM(VICTIM), &c->request));
REQUEST_ROW(alone, succeeds, THEN(MPI_Irecv(FROM(VICTIM), &c->request), MPI_Cancel(&c->request)));
REQUEST_ROW(alone, succeeds_or_fails,
            THEN(MPI_Issend(SMALL_TO_VICTIM, &c->request), MPI_Cancel(&c->request)));
STARTED_ROW(alone, succeeds_or_fails, MPI_Irecv(FROM(VICTIM), &c->request), WAIT(MPI_Cancel(&c->request)));
STARTED_ROW(alone, succeeds_or_fails, MPI_Isend(LARGE_TO_VICTIM, &c->request), WAIT(MPI_Cancel(&c->request)));

/* The victim has posted a receive. */

static void post_receive(struct cell *c)
{
    if (rank == VICTIM)
        MUST(MPI_Irecv(FROM(OBSERVER), &c->request));
}
static const struct setup posted = {.prepare = post_receive};

ROW(posted, fails_unless_the_quitter_answers, MPI_Rsend(LARGE_TO_VICTIM));
ROW(posted, fails_unless_the_quitter_answers, WAIT(MPI_Irsend(LARGE_TO_VICTIM, &c->request)));
ROW(posted, fails_unless_the_quitter_answers, START_AND_WAIT(MPI_Rsend_init(LARGE_TO_VICTIM, &c->request)));

/* A small message of the victim has arrived. It outlasts the victim, but not a revocation. */

static void send_small_message(struct cell *c)
{
    if (rank == VICTIM)
        MUST(MPI_Send(source_data, 1, MPI_INT, OBSERVER, 0, c->comm));
    if (rank == OBSERVER)
        MUST(MPI_Probe(VICTIM, 0, c->comm, IGNORE));
}
static const struct setup arrived = {.prepare = send_small_message};
static const struct expectation succeeds_unless_revoked = {{MPI_SUCCESS, MPI_SUCCESS, MPIX_ERR_REVOKED},
                                                           .may_not_wait = true};

ROW(arrived, succeeds_unless_revoked, MPI_Recv(FROM(VICTIM), IGNORE));
ROW(arrived, succeeds_unless_revoked, MPI_Recv(FROM(MPI_ANY_SOURCE), IGNORE));
ROW(arrived, succeeds_unless_revoked, MPI_Probe(MPI_ANY_SOURCE, 0, c->comm, IGNORE));
STARTED_ROW(arrived, succeeds_unless_revoked, MPI_Mprobe(VICTIM, 0, c->comm, &c->message, IGNORE),
            MPI_Mrecv(c->data, 1, MPI_INT, &c->message, IGNORE));
REQUEST_ROW(arrived, succeeds, MPI_Irecv(FROM(VICTIM), &c->request));

/* The victim has announced a large message. A contiguous one can be copied from a stopped process on the
 * same host. */

static void announce_message(struct cell *c, int count, MPI_Datatype datatype)
{
    if (rank == VICTIM)
        MUST(MPI_Isend(source_data, count, datatype, OBSERVER, 0, c->comm, &c->request));
    if (rank == OBSERVER)
        MUST(MPI_Probe(VICTIM, 0, c->comm, IGNORE));
}

static void announce_strided(struct cell *c)
{
    announce_message(c, 1, strided);
}

static void announce_contiguous(struct cell *c)
{
    announce_message(c, LARGE, MPI_INT);
}
static const struct setup announced = {.prepare = announce_strided};
static const struct setup announced_contiguous = {.prepare = announce_contiguous};

#define CLAIM MPI_Mprobe(VICTIM, 0, c->comm, &c->message, IGNORE)

ROW(announced, fails_unless_the_quitter_answers, MPI_Recv(FROM(VICTIM), IGNORE));
STARTED_ROW(announced, fails_unless_the_quitter_answers, CLAIM,
            MPI_Mrecv(c->data, LARGE, MPI_INT, &c->message, IGNORE));
STARTED_ROW(announced, fails_unless_the_quitter_answers, CLAIM,
            WAIT(MPI_Imrecv(c->data, LARGE, MPI_INT, &c->message, &c->request)));
REQUEST_ROW(announced, fails_unless_the_quitter_answers, MPI_Irecv(FROM(MPI_ANY_SOURCE), &c->request));
ROW(announced_contiguous, fails_if_it_is_late, MPI_Recv(FROM(VICTIM), IGNORE));
STARTED_ROW(announced_contiguous, fails_if_it_is_late, CLAIM,
            MPI_Mrecv(c->data, LARGE, MPI_INT, &c->message, IGNORE));
STARTED_ROW(announced_contiguous, succeeds_or_fails, MPI_Irecv(FROM(VICTIM), &c->request), WAIT(MPI_SUCCESS));

/* Wildcards ignore a quit, so the bystander then sends what they wait for. */

static int send_after_quit(struct cell *c)
{
    if (event != QUIT)
        return MPI_SUCCESS;
    REQUIRE(MPI_Recv(FROM(VICTIM), IGNORE) != MPI_SUCCESS);
    return MPI_Send(source_data, 1, MPI_INT, OBSERVER, 0, c->comm);
}
#define OBSERVE(call) (rank == OBSERVER ? (call) : send_after_quit(c))

static const struct expectation wildcard = {.classes = {MPIX_ERR_PROC_FAILED, MPI_SUCCESS, MPIX_ERR_REVOKED}};
static const struct expectation wildcard_request = {
    .classes = {MPIX_ERR_PROC_FAILED_PENDING, MPI_SUCCESS, MPIX_ERR_REVOKED}};

ROW(together, wildcard, OBSERVE(MPI_Recv(FROM(MPI_ANY_SOURCE), IGNORE)));
ROW(together, wildcard, OBSERVE(MPI_Probe(MPI_ANY_SOURCE, 0, c->comm, IGNORE)));
ROW(together, wildcard, OBSERVE(MPI_Mprobe(MPI_ANY_SOURCE, 0, c->comm, &c->message, IGNORE)));
ROW(together, wildcard, OBSERVE(POLL(MPI_Iprobe(MPI_ANY_SOURCE, 0, c->comm, &c->flag, IGNORE))));
ROW(together, wildcard,
    OBSERVE(MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, FROM(MPI_ANY_SOURCE), IGNORE)));
ROW(together, wildcard_request, OBSERVE(START_AND_WAIT(MPI_Recv_init(FROM(MPI_ANY_SOURCE), &c->request))));
ROW(together, wildcard_request,
    OBSERVE(WAIT(MPI_Isendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, FROM(MPI_ANY_SOURCE), &c->request))));
DEFINE_ROW(together, wildcard_request,
           rank == OBSERVER ? MPI_Irecv(FROM(MPI_ANY_SOURCE), &c->request) : MPI_SUCCESS,
           OBSERVE(complete(c, c->variant)), "MPI_Irecv(FROM(MPI_ANY_SOURCE))", WAYS);

/* Partly transferred: the victim stops in the middle of a message to it and of one from it. That fills the
 * channel, which would keep other rows' messages from leaving. */

enum { BLOCK = 1024, BLOCKS = 8192, SPAN = 2 * BLOCK * BLOCKS, LAST = SPAN - BLOCK - 1 };

static void exchange_long_messages(struct cell *c)
{
    int *outgoing = map_integers(SPAN), peer = rank == VICTIM ? OBSERVER : VICTIM;
    MPI_Datatype blocks;
    outgoing[0] = outgoing[LAST] = 1;
    c->data = map_integers(SPAN);
    MUST(MPI_Type_vector(BLOCKS, BLOCK, 2 * BLOCK, MPI_INT, &blocks));
    MUST(MPI_Type_commit(&blocks));
    MUST(MPI_Isend(outgoing, 1, blocks, peer, 0, c->comm, &c->second_request));
    MUST(MPI_Irecv(c->data, 1, blocks, peer, 0, c->comm, &c->request));
    MUST(MPI_Type_free(&blocks));
}

static void offer_exchange(struct cell *c)
{
    if (rank == OBSERVER)
        exchange_long_messages(c);
}

static void begin_exchange(struct cell *c)
{
    exchange_long_messages(c);
    while (!*(volatile int *)c->data)
        MUST(MPI_Request_get_status(c->request, &c->flag, IGNORE));
}

static int finish_exchange(struct cell *c)
{
    int error = MPI_Wait(&c->request, IGNORE), send_error = MPI_Wait(&c->second_request, IGNORE);
    REQUIRE(error || c->data[LAST] == 1);
    return error ? error : send_error;
}
static const struct setup partly_transferred = {
    .prepare = offer_exchange, .last_act = begin_exchange, .needs_job_of_its_own = true};

ROW(partly_transferred, succeeds_or_fails, finish_exchange(c));
