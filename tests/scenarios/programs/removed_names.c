/* The names that MPI 3.0 removed, and the large-count forms of partitioned communication. */
#include "check.h"

static void check_bounds(MPI_Datatype type, MPI_Aint lower, MPI_Aint upper)
{
    MPI_Aint value = -1;
    MPI_Type_lb(type, &value);
    CHECK_EQUAL(value, lower);
    MPI_Type_ub(type, &value);
    CHECK_EQUAL(value, upper);
    MPI_Type_extent(type, &value);
    CHECK_EQUAL(value, upper - lower);
}

static MPI_Datatype pair_of(MPI_Datatype first, MPI_Aint at_first, MPI_Datatype second, MPI_Aint at_second)
{
    MPI_Datatype type;
    MPI_Type_struct(2, (int[]){1, 1}, (MPI_Aint[]){at_first, at_second}, (MPI_Datatype[]){first, second},
                    &type);
    return type;
}

static void markers_set_bounds_and_stick(void)
{
    /* The example of MPI 2.2, section 4.1.6. */
    MPI_Datatype both, twice;
    MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB},
                    &both);
    check_bounds(both, -3, 6);
    MPI_Type_contiguous(2, both, &twice);
    check_bounds(twice, -3, 15);

    MPI_Datatype only_upper = pair_of(MPI_INT, 4, MPI_UB, 21);
    check_bounds(only_upper, 4, 21);
    MPI_Datatype only_lower = pair_of(MPI_LB, -2, MPI_INT, 4);
    check_bounds(only_lower, -2, 10);
    /* Data beyond a marker do not move it, but they do move the bound that has none. */
    check_bounds(pair_of(only_upper, 0, MPI_INT, 100), 4, 21);
    check_bounds(pair_of(only_upper, 0, MPI_INT, -8), -8, 21);
    check_bounds(pair_of(MPI_LB, 8, MPI_UB, 24), 8, 24);
}

static void a_marker_spaces_the_elements_of_a_message(void)
{
    MPI_Datatype every_third = pair_of(MPI_INT, 0, MPI_UB, 3 * sizeof(int));
    MPI_Type_commit(&every_third);
    int sent[] = {0, 1, 2, 3, 4, 5, 6}, received[3] = {0};
    MPI_Sendrecv(sent, 3, every_third, 0, 0, received, 3, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK(received[1] == 3 && received[2] == 6);
}

static void constructors_count_in_bytes(void)
{
    double values[4] = {0};
    MPI_Aint first, last;
    MPI_Address(&values[0], &first);
    MPI_Address(&values[3], &last);
    CHECK_EQUAL(last - first, 24);
    MPI_Datatype type;
    MPI_Type_hvector(3, 1, 24, MPI_DOUBLE, &type);
    check_bounds(type, 0, 56);
    MPI_Type_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){8, 40}, MPI_DOUBLE, &type);
    check_bounds(type, 8, 56);
    int integers, addresses, types, combiner;
    MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    CHECK_EQUAL(combiner, MPI_COMBINER_HINDEXED);
}

static int handled;

static void record_error(MPI_Comm *comm, int *code, ...) // NOLINT(*non-const-parameter)
{
    CHECK(*comm == MPI_COMM_SELF);
    handled = *code;
}

static void error_handlers_are_those_of_communicators(void)
{
    MPI_Errhandler created, found;
    MPI_Errhandler_create(record_error, &created);
    MPI_Errhandler_set(MPI_COMM_SELF, created);
    MPI_Errhandler_get(MPI_COMM_SELF, &found);
    CHECK(found == created);
    MPI_Bcast(&found, 1, MPI_BYTE, 5, MPI_COMM_SELF);
    CHECK_EQUAL(handled, MPI_ERR_ROOT);
}

static void partitions_have_large_count_forms(void)
{
    int sent[] = {1, 2, 3, 4}, received[4] = {0};
    MPI_Request requests[2];
    MPI_Psend_init_c(sent, 2, 2, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init_c(received, 1, 4, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 1, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(memcmp(sent, received, sizeof sent) == 0);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(markers_set_bounds_and_stick), CASE(a_marker_spaces_the_elements_of_a_message),
        CASE(constructors_count_in_bytes), CASE(error_handlers_are_those_of_communicators),
        CASE(partitions_have_large_count_forms)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
