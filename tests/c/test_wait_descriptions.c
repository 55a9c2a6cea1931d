/* What the waits and requests of messages, collectives and agreements say that they wait for. The process is
 * alone: the other members of its communicators are records of processes that never send anything. */
#include "core/coll/coll.h"
#include "core/engine/library_engine.h"
#include "core/init/init_finalize.h"
#include "core/p2p/buffered_send.h"
#include "core/p2p/completion.h"
#include "core/p2p/generalized_request.h"
#include "core/p2p/p2p.h"
#include "core/p2p/partitioned.h"
#include "core/progress/wait.h"
#include "core/recovery/recovery.h"
#include "core/runtime/global_lock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum { MEMBERS = 3, OTHER_WORLD = 77, TEXT_BYTES = 256, RENDEZVOUS_BYTES = 1 << 20 };

static struct comm *comm; /* a new one for each test, in which this process has rank 0 */
static struct datatype *byte;
static char buffer[RENDEZVOUS_BYTES];

static const char *const kind_names[] = {
    [WAIT_ALL_OF] = "all",       [WAIT_ANY_OF] = "any",     [WAIT_MESSAGE] = "message",
    [WAIT_RECEIVE] = "receive",  [WAIT_PEER_CALL] = "call", [WAIT_PEER_REPLY] = "reply",
    [WAIT_OWN_THREAD] = "thread"};

/* A node is a dot for each level, its kind, @ and the peer's rank, and for the user's messages # and the tag.
 * Clears the description. */
static const char *to_text(struct wait_description *description)
{
    static char text[TEXT_BYTES];
    FILE *stream = fmemopen(text, sizeof text, "w");
    for (size_t i = 0; i < description->count; i++) {
        const struct wait_node *node = &description->nodes[i];
        fprintf(stream, "%s%.*s%s", i ? " " : "", node->depth, "....", kind_names[node->kind]);
        if (node->peer.world)
            fprintf(stream, "@%d", (int)node->peer.rank);
        bool has_tag = node->kind == WAIT_MESSAGE || node->kind == WAIT_RECEIVE;
        if (has_tag && node->context == comm->id)
            fprintf(stream, "#%d", node->tag);
    }
    fclose(stream);
    wait_description_clear(description);
    return text;
}

static const char *describe(struct request *request)
{
    struct wait_description description = {0};
    request_describe(request, &description);
    return to_text(&description);
}

static const char *last_wait;

/* Restarts itself until a call waits. Then it notes the description, and ends the wait. */
static void observe_wait(struct timer *timer)
{
    struct wait_description description = {0};
    if (!wait_describe_all(library_progress, &description)) {
        progress_start_timer(library_progress, timer, MILLISECOND);
        return;
    }
    last_wait = to_text(&description);
    revocation_apply(comm->id);
}

static void observe_next_wait(void)
{
    static struct timer timer = {.expire = observe_wait};
    last_wait = "";
    progress_start_timer(library_progress, &timer, MILLISECOND);
}

static int create_comm(UNUSED void **state)
{
    static uint64_t count;
    struct process *members[MEMBERS] = {library_engine->self};
    for (int rank = 1; rank < MEMBERS; rank++) {
        members[rank] = process_get(library_engine, (struct process_id){.world = OTHER_WORLD, .rank = rank});
        members[rank]->contact.host =
            (uint64_t)rank; /* so that no collective goes through the leader of a host */
    }
    count++;
    comm = comm_create(context_derive(count, NULL, 0), group_create(MEMBERS, members), NULL, NULL);
    return 0;
}

static MPI_Request start_receive(int source, int tag)
{
    struct request *request;
    p2p_irecv(buffer, 1, byte, source, tag, comm, &request);
    return (MPI_Request)request;
}

static void waitall_needs_each_incomplete_request(UNUSED void **state)
{
    MPI_Request requests[] = {start_receive(1, 5), MPI_REQUEST_NULL, start_receive(MPI_PROC_NULL, 6),
                              start_receive(MPI_ANY_SOURCE, 7)};
    observe_next_wait();
    completion_all(COMPLETION_WAIT, array_length(requests), requests, NULL, MPI_STATUSES_IGNORE);
    assert_string_equal(last_wait, "all .message@1#5 .message#7");
}

static void waitany_needs_one_request(UNUSED void **state)
{
    MPI_Request requests[] = {start_receive(1, 5), MPI_REQUEST_NULL, start_receive(2, 6)};
    int index;
    observe_next_wait();
    completion_any(COMPLETION_WAIT, array_length(requests), requests, &index, NULL, MPI_STATUS_IGNORE);
    assert_string_equal(last_wait, "any .message@1#5 .message@2#6");
}

static void a_probe_names_its_source_and_tag(UNUSED void **state)
{
    observe_next_wait();
    assert_int_equal(p2p_probe(2, 9, comm, NULL, NULL, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    assert_string_equal(last_wait, "message@2#9");
}

static void a_blocking_collective_needs_every_transfer_of_its_round(UNUSED void **state)
{
    observe_next_wait();
    assert_int_equal(coll_gather(MPI_IN_PLACE, 1, byte, buffer, 1, byte, 0, comm, &coll_blocking),
                     MPIX_ERR_REVOKED);
    assert_string_equal(last_wait, "all .message@1 .message@2");
}

static void a_nonblocking_collective_names_its_peer(UNUSED void **state)
{
    struct request *request;
    coll_bcast(buffer, 1, byte, 2, comm, &(struct coll_form){.mode = COLL_NONBLOCKING, .request = &request});
    assert_string_equal(describe(request), "all .message@2");
}

static void a_sendrecv_needs_both_parts(UNUSED void **state)
{
    struct request *request;
    p2p_sendrecv_replace(buffer, RENDEZVOUS_BYTES, byte, 0, 3, 1, 4, comm, NULL, &request);
    assert_string_equal(describe(request), "all .receive@0#3 .message@1#4");
}

static void a_flush_needs_only_the_messages_before_it(UNUSED void **state)
{
    struct request *flush;
    buffered_attach(comm, MPI_BUFFER_AUTOMATIC, 0);
    p2p_send(SEND_BUFFERED, buffer, RENDEZVOUS_BYTES, byte, 0, 1, comm);
    buffered_flush(comm, &flush);
    p2p_send(SEND_BUFFERED, buffer, RENDEZVOUS_BYTES, byte, 0, 2, comm);
    assert_string_equal(describe(flush), "all .receive@0#1");
}

static void a_partitioned_send_waits_for_its_own_threads_and_then_for_its_peer(UNUSED void **state)
{
    struct request *request;
    partitioned_init(true, buffer, 2, RENDEZVOUS_BYTES / 2, byte, 0, 1, comm, &request);
    completion_start(1, &(MPI_Request){(MPI_Request)request});
    partitioned_ready_range(0, 0, request);
    assert_string_equal(describe(request), "thread");
    partitioned_ready_range(1, 1, request);
    assert_string_equal(describe(request), "receive@0");
}

static void a_generalized_request_waits_for_its_own_threads(UNUSED void **state)
{
    struct request *request;
    generalized_start(NULL, NULL, NULL, NULL, &request);
    assert_string_equal(describe(request), "thread");
}

static void an_agreement_needs_the_calls_of_the_other_members(UNUSED void **state)
{
    static int flag;
    struct request *request;
    recovery_agree(comm, &flag, &request);
    assert_string_equal(describe(request), "all .call@1 .call@2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(waitall_needs_each_incomplete_request, create_comm),
        cmocka_unit_test_setup(waitany_needs_one_request, create_comm),
        cmocka_unit_test_setup(a_probe_names_its_source_and_tag, create_comm),
        cmocka_unit_test_setup(a_blocking_collective_needs_every_transfer_of_its_round, create_comm),
        cmocka_unit_test_setup(a_nonblocking_collective_names_its_peer, create_comm),
        cmocka_unit_test_setup(a_sendrecv_needs_both_parts, create_comm),
        cmocka_unit_test_setup(a_flush_needs_only_the_messages_before_it, create_comm),
        cmocka_unit_test_setup(a_partitioned_send_waits_for_its_own_threads_and_then_for_its_peer,
                               create_comm),
        cmocka_unit_test_setup(a_generalized_request_waits_for_its_own_threads, create_comm),
        cmocka_unit_test_setup(an_agreement_needs_the_calls_of_the_other_members, create_comm),
    };
    global_lock_acquire("test");
    if (library_initialize(NULL, NULL, MPI_THREAD_SINGLE, NULL) != MPI_SUCCESS)
        return EXIT_FAILURE;
    byte = datatype_predefined(MPI_BYTE);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    /* The requests that are left would never complete, so MPI_Finalize could not return. */
    fflush(NULL);
    _Exit(failures);
}
