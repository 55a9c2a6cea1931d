/* Windows and files without privileges, at the system's limits, and under heavy use. */
#include "window_check.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static int count_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static void share_memory(void)
{
    int *own, *next, unit;
    MPI_Aint size;
    MPI_Win window;
    MPI_File file;
    MPI_Offset position;
    MPI_Win_allocate_shared(sizeof *own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &window);
    *own = 100 + world_rank;
    MPI_Win_fence(0, window);
    MPI_Win_shared_query(window, (world_rank + 1) % world_size, &size, &unit, &next);
    CHECK_EQUAL(*next, 100 + (world_rank + 1) % world_size);
    MPI_Win_free(&window);

    MPI_Win_allocate(sizeof *own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&world_rank, 1, MPI_INT, (world_rank + 1) % world_size, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK_EQUAL(*own, (world_rank + world_size - 1) % world_size);
    MPI_Win_free(&window);

    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &file), 0);
    MPI_File_write_ordered(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQUAL(position, world_size);
    MPI_File_close(&file);
}

/* As after the start of a setgid or execute-only program. Root would have the rights all the same. */
static void give_up_ptrace_rights(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[2] = {{0}};
    CHECK(syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void connect_all(void)
{
    int *ranks = calloc((size_t)world_size, sizeof *ranks);
    for (int round = 0; round < 2; round++)
        MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, ranks, 1, MPI_INT, MPI_COMM_WORLD);
    free(ranks);
    share_memory();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

/* Only this rank has the limit, but all must learn of it. */
static void check_limit(int rank, int resource, rlim_t value, MPI_Aint size, int error, const char *words)
{
    struct rlimit former;
    MPI_Win window;
    void *base;
    int descriptors = count_descriptors();
    getrlimit(resource, &former);
    if (world_rank == rank)
        CHECK(setrlimit(resource, &(struct rlimit){value, former.rlim_max}) == 0);
    CHECK_ERROR(MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window), error,
                words);
    if (resource == RLIMIT_AS)
        CHECK_ERROR(
            MPI_Win_allocate(world_rank == rank ? size : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window),
            error, words);
    setrlimit(resource, &former);
    CHECK_EQUAL(count_descriptors(), descriptors);
}

/* The limit that leaves room for so many more descriptors. */
static rlim_t room_for(int more)
{
    int descriptor = 0;
    for (;; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && more-- == 0)
            return (rlim_t)descriptor;
}

static void limits_are_named(void)
{
    MPI_File file;
    struct rlimit former;
    connect_all();
    for (int rank = 0; rank < 2; rank++) {
        for (int more = 0; more < 2; more++)
            check_limit(rank, RLIMIT_NOFILE, room_for(more), 8, MPI_ERR_OTHER, "ulimit -n");
        check_limit(rank, RLIMIT_AS, (rlim_t)1 << 36, (MPI_Aint)1 << 37, MPI_ERR_NO_MEM, "ulimit -v");
    }
    check_limit(0, RLIMIT_FSIZE, 1 << 20, 1 << 20, MPI_ERR_OTHER, "ulimit -f");

    getrlimit(RLIMIT_NOFILE, &former);
    if (world_rank == 1)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){room_for(0), former.rlim_max});
    CHECK_ERROR(MPI_File_open(MPI_COMM_WORLD, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &file), MPI_ERR_IO,
                "ulimit -n");
    setrlimit(RLIMIT_NOFILE, &former);
    share_memory();
}

static long peak_mebibytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
}

static void memory_is_bounded(void)
{
    enum { CELLS = 12 << 20, BLOCK = 8192, ACCUMULATES = 16000, SMALL_GETS = 200000, MAX_MEBIBYTES = 32 };
    static long ones[BLOCK];
    long *cells = malloc(CELLS * sizeof *cells);
    MPI_Win window;
    for (long i = 0; i < CELLS; i++)
        cells[i] = world_rank * i;
    for (int i = 0; i < BLOCK; i++)
        ones[i] = 1;
    MPI_Win_create(cells, CELLS * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    long before = peak_mebibytes();
    for (int i = 0; world_rank == 0 && i < ACCUMULATES; i++)
        MPI_Accumulate(ones, BLOCK, MPI_LONG, 1, 0, BLOCK, MPI_LONG, MPI_SUM, window);
    MPI_Win_fence(0, window);
    for (int i = 0; world_rank == 0 && i < SMALL_GETS; i++)
        MPI_Get(&cells[i], 1, MPI_LONG, 1, i, 1, MPI_LONG, window);
    MPI_Win_fence(0, window);
    if (world_rank == 0)
        MPI_Get(cells, CELLS, MPI_LONG, 1, 0, CELLS, MPI_LONG, window);
    MPI_Win_fence(0, window);
    for (long i = 0; i < CELLS; i++)
        CHECK(cells[i] == i + (i < BLOCK ? ACCUMULATES : 0));
    CHECK(peak_mebibytes() - before <= MAX_MEBIBYTES);
    MPI_Win_free(&window);
    free(cells);
}

/* No target gets enough to be asked for a receipt before the window's own limit is reached. */
static void many_targets_share_the_limit(void)
{
    enum { BYTES = 480 * 1024 };
    static char own[BYTES], data[BYTES];
    MPI_Win window;
    memset(data, 7, BYTES);
    MPI_Win_create(own, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    for (int rank = 0; world_rank == 0 && rank < world_size; rank++)
        MPI_Put(data, BYTES, MPI_BYTE, rank, 0, BYTES, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    CHECK(memcmp(own, data, BYTES) == 0);
    MPI_Win_free(&window);
}

/* In quadratic time this would take 10^11 steps, far more than the job's deadline allows. */
static void attachments_are_many(void)
{
    enum { CELLS = 400000, STEP = 8 };
    long *cells = calloc(CELLS, sizeof *cells);
    MPI_Aint address = (MPI_Aint)cells;
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    for (int i = 0; world_rank == 1 && i < CELLS; i++)
        MPI_Win_attach(window, &cells[i], sizeof *cells);
    MPI_Bcast(&address, 1, MPI_AINT, 1, MPI_COMM_WORLD);
    MPI_Win_fence(0, window);
    for (int i = 0; world_rank == 0 && i < CELLS; i += STEP) {
        cells[i] = i;
        MPI_Put(&cells[i], 1, MPI_LONG, 1, address + i * (MPI_Aint)sizeof *cells, 1, MPI_LONG, window);
    }
    MPI_Win_fence(0, window);
    for (int i = 0; world_rank == 1 && i < CELLS; i++) {
        CHECK_EQUAL(cells[i], i % STEP ? 0 : i);
        MPI_Win_detach(window, &cells[i]);
    }
    MPI_Win_free(&window);
    free(cells);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(share_memory),         CASE(give_up_ptrace_rights),
                                      CASE(limits_are_named),     CASE(memory_is_bounded),
                                      CASE(attachments_are_many), CASE(many_targets_share_the_limit)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
