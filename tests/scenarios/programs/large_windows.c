/* The large-count forms of one-sided communication, and the functions that ask about a window. On 2 ranks. */
#include "check.h"

#include <stdbool.h>

enum { COUNT = 2, SLOTS = 1 + COUNT, BYTES = SLOTS * sizeof(int) };

#define PEER (1 - world_rank)
#define TARGET PEER, 1, COUNT, MPI_INT

static void expect_pair(const int *found, int first, int second)
{
    CHECK_EQUAL(found[0], first);
    CHECK_EQUAL(found[1], second);
}

static void access_with_flushes(MPI_Win window)
{
    int given[COUNT] = {10 + world_rank, 20}, found[COUNT] = {0};
    MPI_Put_c(given, COUNT, MPI_INT, TARGET, window);
    MPI_Win_flush(PEER, window);
    MPI_Accumulate_c(given, COUNT, MPI_INT, TARGET, MPI_SUM, window);
    MPI_Get_accumulate_c(given, COUNT, MPI_INT, found, COUNT, MPI_INT, TARGET, MPI_SUM, window);
    MPI_Win_flush_local_all(window);
    expect_pair(found, 2 * given[0], 40);
    MPI_Win_flush(PEER, window);
    MPI_Get_c(found, COUNT, MPI_INT, TARGET, window);
    MPI_Win_flush_local_all(window);
    expect_pair(found, 3 * given[0], 60);
}

static void access_with_requests(MPI_Win window)
{
    int given[COUNT] = {2 + world_rank, 5}, found[COUNT] = {0};
    MPI_Request requests[2];
    MPI_Rput_c(given, COUNT, MPI_INT, TARGET, window, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Win_flush(PEER, window);
    MPI_Raccumulate_c(given, COUNT, MPI_INT, TARGET, MPI_PROD, window, &requests[0]);
    MPI_Rget_accumulate_c(given, COUNT, MPI_INT, found, COUNT, MPI_INT, TARGET, MPI_SUM, window,
                          &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    expect_pair(found, given[0] * given[0], 25);
    MPI_Win_flush(PEER, window);
    MPI_Rget_c(found, COUNT, MPI_INT, TARGET, window, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    expect_pair(found, given[0] * given[0] + given[0], 30);
}

static void access_and_free(MPI_Win window, int *memory)
{
    memset(memory, 0, BYTES);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window);
    access_with_flushes(window);
    access_with_requests(window);
    MPI_Win_unlock_all(window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, world_rank, 0, window);
    CHECK_EQUAL(memory[0], 0);
    expect_pair(memory + 1, (2 + PEER) * (3 + PEER), 30);
    MPI_Win_unlock(world_rank, window);
    MPI_Win_free(&window);
}

static void every_access_moves_its_data(void)
{
    int own[SLOTS], *memory;
    MPI_Win window;
    MPI_Win_create_c(own, BYTES, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    access_and_free(window, own);
    MPI_Win_allocate_c(BYTES, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    access_and_free(window, memory);
}

static void a_shared_window_has_a_large_unit(void)
{
    const MPI_Aint large_unit = (MPI_Aint)1 << 33;
    MPI_Aint size = 0, unit = 0;
    int *memory, *queried = NULL;
    MPI_Win window;
    MPI_Win_allocate_shared_c(BYTES, large_unit, MPI_INFO_NULL, MPI_COMM_SELF, &memory, &window);
    MPI_Win_shared_query_c(window, 0, &size, &unit, &queried);
    CHECK(queried == memory && size == BYTES && unit == large_unit);
    MPI_Win_free(&window);
}

static void a_window_describes_itself(void)
{
    char text[MPI_MAX_OBJECT_NAME];
    int length = -1, found = false, relation, memory;
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_get_name(window, text, &length);
    CHECK(length == 0 && !text[0]);
    MPI_Win_set_name(window, "halo");
    MPI_Win_get_name(window, text, &length);
    CHECK(length == 4 && strcmp(text, "halo") == 0);

    MPI_Group group, world;
    MPI_Win_get_group(window, &group);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_compare(group, world, &relation);
    CHECK_EQUAL(relation, MPI_IDENT);
    MPI_Group_free(&group);
    MPI_Group_free(&world);

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Info_set(info, "unheard_of", "true");
    MPI_Win_set_info(window, info);
    MPI_Info_free(&info);
    MPI_Win_get_info(window, &info);
    MPI_Info_get(info, "accumulate_ordering", sizeof text - 1, text, &found);
    CHECK(found && strcmp(text, "none") == 0);
    MPI_Info_get_valuelen(info, "unheard_of", &length, &found);
    CHECK(!found);
    MPI_Info_free(&info);

    MPI_Errhandler handler;
    MPI_Win_get_errhandler(window, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_attach(window, &memory, sizeof memory);
    CHECK_EQUAL(MPI_Win_detach(window, &memory), MPI_SUCCESS);
    CHECK(MPI_Win_detach(window, &memory) != MPI_SUCCESS);
    MPI_Win_free(&window);
}

static void an_exposure_epoch_can_be_tested(void)
{
    int memory = -1, done = true;
    MPI_Group world, peer;
    MPI_Win window;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_excl(world, 1, &world_rank, &peer);
    MPI_Win_create(&memory, sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_post(peer, 0, window);
    MPI_Win_test(window, &done);
    CHECK(!done);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_start(peer, 0, window);
    MPI_Put(&world_rank, 1, MPI_INT, PEER, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
    while (!done)
        MPI_Win_test(window, &done);
    CHECK_EQUAL(memory, PEER);
    MPI_Win_free(&window);
    MPI_Group_free(&peer);
    MPI_Group_free(&world);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(every_access_moves_its_data),
                                      CASE(a_shared_window_has_a_large_unit), CASE(a_window_describes_itself),
                                      CASE(an_exposure_epoch_can_be_tested)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
