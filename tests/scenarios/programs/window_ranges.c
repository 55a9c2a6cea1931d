/* Which bytes of a window an operation may reach, among three ranks. */
#include "window_check.h"

static MPI_Datatype strided(int count, MPI_Aint stride)
{
    MPI_Datatype type;
    MPI_Type_create_hvector(count, 1, stride, MPI_LONG, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Returns the class of the error, which a dynamic window reports at the end of the epoch. */
static int put(MPI_Win window, MPI_Aint displacement, int longs, MPI_Datatype type, int count)
{
    static const long ones[] = {1, 1, 1, 1, 1, 1};
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    int error = MPI_Put(ones, longs, MPI_LONG, 0, displacement, count, type, window);
    int late_error = MPI_Win_unlock(0, window);
    return class_of(error ? error : late_error);
}

static void a_dynamic_window_checks_every_byte(void)
{
    enum { CELL = sizeof(long) };
    static long cells[6], got[6];
    MPI_Aint address = (MPI_Aint)cells;
    MPI_Datatype every_second = strided(3, 2 * CELL), around_the_gap = strided(2, 4 * CELL);
    MPI_Group world, other;
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    /* All but cell 2. */
    MPI_Win_attach(window, &cells[0], CELL);
    MPI_Win_attach(window, &cells[1], CELL);
    MPI_Win_attach(window, &cells[3], 3 * CELL);
    MPI_Bcast(&address, 1, MPI_AINT, 0, MPI_COMM_WORLD);
    if (world_rank == 1) {
        CHECK_EQUAL(put(window, address, 6, MPI_LONG, 6), MPI_ERR_RMA_RANGE);
        CHECK_EQUAL(put(window, address, 3, every_second, 1), MPI_ERR_RMA_RANGE);
        CHECK_EQUAL(put(window, address + 4 * CELL, 3, MPI_LONG, 3), MPI_ERR_RMA_RANGE);
        CHECK_EQUAL(put(window, address, 2, MPI_LONG, 2), MPI_SUCCESS);
        CHECK_EQUAL(put(window, address, 2, around_the_gap, 1), MPI_SUCCESS);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Get(got, 6, MPI_LONG, 0, address, 6, MPI_LONG, window);
        CHECK_CLASS(MPI_Win_unlock(0, window), MPI_ERR_RMA_RANGE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &(int){world_rank == 0}, &other);
    if (world_rank == 0) {
        MPI_Win_post(other, 0, window);
        MPI_Win_wait(window);
        CHECK(memcmp(cells, (long[]){1, 1, 0, 0, 1, 0}, sizeof cells) == 0);
    } else if (world_rank == 1) {
        MPI_Win_start(other, 0, window);
        MPI_Put(&(long){1}, 1, MPI_LONG, 0, address + 2 * CELL, 1, MPI_LONG, window);
        CHECK_CLASS(MPI_Win_complete(window), MPI_ERR_RMA_RANGE);
    }
    MPI_Win_free(&window);
}

/* Rank r exposes r + 1 units of r + 1 cells. */
static void parts_may_differ(void)
{
    static long cells[16];
    MPI_Aint units = world_rank + 1;
    MPI_Datatype second_cell;
    MPI_Win window;
    MPI_Type_create_indexed_block(1, 1, (int[]){1}, MPI_LONG, &second_cell);
    MPI_Type_commit(&second_cell);
    MPI_Win_create(cells, units * units * (MPI_Aint)sizeof(long), (int)(units * (MPI_Aint)sizeof(long)),
                   MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    CHECK_EQUAL(put(window, 1, 1, MPI_LONG, 1), MPI_ERR_RMA_RANGE);
    CHECK_EQUAL(put(window, -1, 1, MPI_LONG, 1), MPI_ERR_DISP);
    CHECK_EQUAL(put(window, INT64_MAX / 2, 1, MPI_LONG, 1), MPI_ERR_RMA_RANGE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_fence(0, window);
    MPI_Put(&(long){100 + world_rank}, 1, MPI_LONG, 2, world_rank, 1, second_cell, window);
    CHECK_CLASS(MPI_Win_fence(0, window), MPI_SUCCESS);
    for (int cell = 0; cell < 16; cell++)
        CHECK_EQUAL(cells[cell], world_rank == 2 && cell < 9 && cell % 3 == 1 ? 100 + cell / 3 : 0);
    MPI_Win_free(&window);
    MPI_Type_free(&second_cell);
}

static void attachments_may_be_empty_or_overlap(void)
{
    static long cells[3];
    MPI_Aint address = (MPI_Aint)cells;
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_attach(window, &cells[0], 0);
    CHECK_EQUAL(put(window, address, 1, MPI_LONG, 1), MPI_ERR_RMA_RANGE);
    MPI_Win_attach(window, &cells[0], 2 * sizeof(long));
    MPI_Win_attach(window, &cells[1], 2 * sizeof(long));
    CHECK_EQUAL(put(window, address, 3, MPI_LONG, 3), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_detach(window, &cells[2]), MPI_ERR_RMA_ATTACH);
    CHECK_CLASS(MPI_Win_detach(window, &cells[1]), MPI_SUCCESS);
    CHECK_EQUAL(put(window, address, 3, MPI_LONG, 3), MPI_ERR_RMA_RANGE);
    CHECK_EQUAL(put(window, address, 2, MPI_LONG, 2), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_detach(window, &cells[0]), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_detach(window, &cells[0]), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_detach(window, &cells[0]), MPI_ERR_RMA_ATTACH);
    MPI_Win_free(&window);
}

static void products_do_not_wrap(void)
{
    long value = 0;
    MPI_Datatype far;
    MPI_Win window = make_window(8);
    MPI_Type_create_resized(MPI_LONG, 0, (MPI_Aint)1 << 62, &far);
    MPI_Type_commit(&far);
    CHECK_EQUAL(put(window, 0, 5, far, 5), MPI_ERR_RMA_RANGE); /* the last would lie at 2^64 */
    CHECK_EQUAL(put(window, (MPI_Aint)1 << 61, 1, MPI_LONG, 1), MPI_ERR_RMA_RANGE);
    MPI_Count wraps_to_one = ((MPI_Count)1 << 61) + 1;
    MPI_Win_lock_all(0, window);
    CHECK_CLASS(MPI_Get_c(&value, 1, MPI_LONG, 0, 0, wraps_to_one, MPI_LONG, window), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Accumulate_c(&value, wraps_to_one, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, window),
                MPI_ERR_COUNT);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    CHECK_CLASS(MPI_Win_allocate_shared(INT64_MAX / 2, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &value, &window),
                MPI_ERR_NO_MEM);
}

static void one_rank_has_a_bad_size(void)
{
    void *base;
    MPI_Win window;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Win_allocate(world_rank == 1 ? -8 : 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window),
                MPI_ERR_SIZE, "size is -8");
}

/* Rank 1 is the first that has memory. */
static void the_null_rank_names_one_part_for_all(void)
{
    static char own[16];
    MPI_Aint size, own_size = world_rank ? 10 + world_rank : 0;
    int unit;
    void *base, *second;
    MPI_Win window;
    MPI_Win_create(own, own_size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_shared_query(window, MPI_PROC_NULL, &size, &unit, &base);
    CHECK(world_rank == 1 ? size == 11 && base == own : size == 0);
    MPI_Win_free(&window);
    MPI_Win_allocate_shared(own_size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_shared_query(window, 1, &size, &unit, &second);
    MPI_Win_shared_query(window, MPI_PROC_NULL, &size, &unit, &base);
    CHECK(size == 11 && base == second);
    MPI_Win_free(&window);
}

static void bytes_accumulate_as_unsigned_integers(void)
{
    const unsigned char amount = 100;
    unsigned char former = 0;
    MPI_Win window = make_window(1);
    MPI_Win_fence(0, window);
    CHECK_CLASS(MPI_Get_accumulate(NULL, 0, MPI_BYTE, NULL, 0, MPI_BYTE, 0, 0, 0, MPI_BYTE, MPI_SUM, window),
                MPI_SUCCESS);
    CHECK_CLASS(MPI_Accumulate(&amount, 1, MPI_BYTE, 0, 0, 1, MPI_BYTE, MPI_SUM, window), MPI_SUCCESS);
    CHECK_CLASS(MPI_Accumulate(&amount, 1, MPI_BYTE, 0, 0, 1, MPI_BYTE, MPI_MAXLOC, window), MPI_ERR_OP);
    MPI_Win_fence(0, window);
    CHECK_CLASS(MPI_Fetch_and_op(NULL, &former, MPI_BYTE, 0, 0, MPI_NO_OP, window), MPI_SUCCESS);
    MPI_Win_fence(0, window);
    CHECK_EQUAL(former, world_size * amount % 256);
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(a_dynamic_window_checks_every_byte),
                                      CASE(parts_may_differ),
                                      CASE(attachments_may_be_empty_or_overlap),
                                      CASE(products_do_not_wrap),
                                      CASE(one_rank_has_a_bad_size),
                                      CASE(bytes_accumulate_as_unsigned_integers),
                                      CASE(the_null_rank_names_one_part_for_all)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
