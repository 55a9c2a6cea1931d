/* The functions of mpix_checkpoint.h within one run. A job has one series of checkpoints, so each case needs
 * a job of its own. */
#include "check.h"

#include <glob.h>
#include <limits.h>
#include <mpix_checkpoint.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define WORLD MPI_COMM_WORLD
#define MUST(call) CHECK_CLASS(call, MPI_SUCCESS)

static void return_errors(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static void check_error(int code, int expected_class, const char *expected_text)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    if (!strstr(text, expected_text))
        fprintf(stderr, "rank %d: the error is: %s\n", world_rank, text);
    CHECK(strstr(text, expected_text));
    CHECK_CLASS(code, expected_class);
}

static bool restore(MPI_Comm comm)
{
    int found = -1;
    MUST(MPIX_Checkpoint_restore(comm, &found));
    return found;
}

static void rolls_back(void)
{
    int value = 7;
    MUST(MPIX_Checkpoint_protect("value", &value, 1, MPI_INT));
    CHECK(!restore(WORLD) && value == 7);
    for (int round = 0; round < 5; round++) {
        value = 100 * round + world_rank;
        MUST(MPIX_Checkpoint_save(WORLD));
        for (int again = 0; again < 2; again++) {
            value = -1;
            CHECK(restore(WORLD));
            CHECK_EQUAL(value, 100 * round + world_rank);
        }
    }
}

static void nothing_protected(void)
{
    MUST(MPIX_Checkpoint_save(WORLD));
    CHECK(restore(WORLD));
}

static void derived_datatype(void)
{
    int numbers[6] = {1, 2, 3, 4, 5, 6};
    MPI_Datatype every_other;
    MPI_Type_vector(3, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    MUST(MPIX_Checkpoint_protect_c("numbers", numbers, 1, every_other));
    MPI_Type_free(&every_other);
    MUST(MPIX_Checkpoint_protect("empty", NULL, 0, MPI_DOUBLE));
    MUST(MPIX_Checkpoint_save(WORLD));
    memset(numbers, 0, sizeof numbers);
    CHECK(restore(WORLD));
    CHECK(memcmp(numbers, (int[]){1, 0, 3, 0, 5, 0}, sizeof numbers) == 0);
    MUST(MPIX_Checkpoint_protect("numbers", numbers, 3, MPI_INT));
    CHECK(restore(WORLD));
    CHECK(memcmp(numbers, (int[]){1, 3, 5, 0, 5, 0}, sizeof numbers) == 0);
}

static void moves_and_grows(void)
{
    static const int counts[] = {10, 300000, 5000, 0, 300001, 300001, 1};
    int stored = 0;
    MUST(MPIX_Checkpoint_get_count(WORLD, "particles", MPI_INT, &stored));
    CHECK_EQUAL(stored, MPI_UNDEFINED);
    for (size_t round = 0; round < sizeof counts / sizeof *counts; round++) {
        int count = counts[round] * (world_rank + 1);
        int *particles = calloc((size_t)count + 1, sizeof *particles);
        for (int i = 0; i < count; i++)
            particles[i] = i + count;
        MUST(MPIX_Checkpoint_protect("particles", particles, count, MPI_INT));
        MUST(MPIX_Checkpoint_save(WORLD));
        free(particles);

        MPI_Count bytes = 0;
        MUST(MPIX_Checkpoint_get_count(WORLD, "particles", MPI_INT, &stored));
        MUST(MPIX_Checkpoint_get_count_c(WORLD, "particles", MPI_BYTE, &bytes));
        CHECK(stored == count && bytes == count * (MPI_Count)sizeof(int));
        particles = calloc((size_t)stored + 1, sizeof *particles);
        MUST(MPIX_Checkpoint_protect("particles", particles, stored, MPI_INT));
        CHECK(restore(WORLD));
        for (int i = 0; i < count; i++)
            CHECK_EQUAL(particles[i], i + count);
        free(particles);
    }
}

/* Large enough for the copies that work by cache lines and by pages, and aligned to neither. */
static void large_and_unaligned(void)
{
    enum { BYTES = (5 << 20) + 77, MARGIN = 13 };
    unsigned char *saved = malloc(BYTES + 1);
    unsigned char *restored = calloc(BYTES + 2 * MARGIN, 1);
    for (int i = 0; i <= BYTES; i++)
        saved[i] = (unsigned char)(i % 251 + 1);
    MUST(MPIX_Checkpoint_protect("bytes", saved + 1, BYTES, MPI_BYTE));
    MUST(MPIX_Checkpoint_save(WORLD));
    MUST(MPIX_Checkpoint_protect("bytes", restored + MARGIN, BYTES, MPI_BYTE));
    CHECK(restore(WORLD));
    CHECK(memcmp(saved + 1, restored + MARGIN, BYTES) == 0);
    CHECK(restored[MARGIN - 1] == 0 && restored[MARGIN + BYTES] == 0);
    free(saved);
    free(restored);
}

static void bad_arguments(void)
{
    int value = 0, flag = 0;
    char name[MPIX_MAX_CHECKPOINT_NAME + 1] = {0};
    memset(name, 'n', MPIX_MAX_CHECKPOINT_NAME);
    return_errors();
    check_error(MPIX_Checkpoint_protect("", &value, 1, MPI_INT), MPI_ERR_ARG, "name is empty");
    check_error(MPIX_Checkpoint_protect(name, &value, 1, MPI_INT), MPI_ERR_ARG, "longer than 63 bytes");
    CHECK_CLASS(MPIX_Checkpoint_protect(NULL, &value, 1, MPI_INT), MPI_ERR_ARG);
    CHECK_CLASS(MPIX_Checkpoint_protect("value", NULL, 1, MPI_INT), MPI_ERR_BUFFER);
    CHECK_CLASS(MPIX_Checkpoint_protect("value", &value, -1, MPI_INT), MPI_ERR_COUNT);
    CHECK_CLASS(MPIX_Checkpoint_protect_c("value", &value, LLONG_MAX / 2, MPI_DOUBLE), MPI_ERR_COUNT);
    CHECK_CLASS(MPIX_Checkpoint_protect("value", &value, 1, MPI_DATATYPE_NULL), MPI_ERR_TYPE);
    CHECK_CLASS(MPIX_Checkpoint_save(MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_CLASS(MPIX_Checkpoint_restore(WORLD, NULL), MPI_ERR_ARG);
    MUST(MPIX_Checkpoint_protect(name + 1, &value, 1, MPI_INT));
    MUST(MPIX_Checkpoint_save(WORLD));
    check_error(MPIX_Checkpoint_get_count(WORLD, "other", MPI_INT, &flag), MPI_ERR_ARG,
                "has no buffer 'other'");
    check_error(MPIX_Checkpoint_get_count(WORLD, name + 1, MPI_DOUBLE, &flag), MPI_ERR_TYPE,
                "4 bytes, which is no whole number of MPI_DOUBLE");
    MUST(MPIX_Checkpoint_protect_c("value", &value, 1LL << 50, MPI_BYTE));
    check_error(MPIX_Checkpoint_save(WORLD), MPI_ERR_NO_MEM, "more than this host has");
}

/* Only the last rank's buffers differ, but no rank may get its part. */
static void misfit(void)
{
    int values[2] = {1, 1}, found = 0;
    bool is_last = world_rank == world_size - 1;
    return_errors();
    MUST(MPIX_Checkpoint_protect("values", values, 1, MPI_INT));
    MUST(MPIX_Checkpoint_save(WORLD));
    values[0] = 2;
    MUST(MPIX_Checkpoint_protect("values", values, is_last ? 2 : 1, MPI_INT));
    check_error(MPIX_Checkpoint_restore(WORLD, &found), MPI_ERR_COUNT,
                "'values' has 4 bytes in checkpoint 1, but 8 are protected");
    MUST(MPIX_Checkpoint_protect("values", values, 1, MPI_INT));
    if (is_last)
        MUST(MPIX_Checkpoint_protect("new", &values[1], 1, MPI_INT));
    check_error(MPIX_Checkpoint_restore(WORLD, &found), MPI_ERR_ARG, "checkpoint 1 has no buffer 'new'");
    CHECK_EQUAL(values[0], 2);

    MPI_Comm fewer;
    MPI_Comm_split(WORLD, is_last ? MPI_UNDEFINED : 0, world_rank, &fewer);
    if (is_last)
        return;
    check_error(MPIX_Checkpoint_restore(fewer, &found), MPI_ERR_COMM, "was saved by 3 ranks, but comm has 2");
    MUST(MPIX_Checkpoint_save(fewer));
    values[0] = 3;
    CHECK(restore(fewer) && values[0] == 2);
    MPI_Comm_free(&fewer);
}

/* The others need not wait for the last rank, which is still using its slot when they discard it. */
static void leaves_one_out(void)
{
    MPI_Comm fewer;
    static int value;
    MPI_Comm_split(WORLD, world_rank == world_size - 1 ? MPI_UNDEFINED : 0, world_rank, &fewer);
    MUST(MPIX_Checkpoint_protect("value", &value, 1, MPI_INT));
    MUST(MPIX_Checkpoint_save(WORLD));
    if (fewer == MPI_COMM_NULL)
        return;
    MUST(MPIX_Checkpoint_save(fewer));
    MPI_Comm_free(&fewer);
}

/* Of the agent, which is this process's parent. */
static int count_kept_memories(void)
{
    char pattern[40];
    glob_t descriptors;
    int count = 0;
    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", getppid());
    CHECK(glob(pattern, 0, NULL, &descriptors) == 0);
    for (size_t i = 0; i < descriptors.gl_pathc; i++) {
        char target[80] = "";
        struct stat status;
        if (readlink(descriptors.gl_pathv[i], target, sizeof target - 1) > 0 &&
            strstr(target, "exeunt-checkpoint"))
            count += stat(descriptors.gl_pathv[i], &status) == 0 && status.st_size > 0;
    }
    globfree(&descriptors);
    return count;
}

/* A part belongs to a rank of the communicator, whichever process and host has that rank. */
static void renumbered(void)
{
    MPI_Comm shifted;
    int value = world_rank;
    MUST(MPIX_Checkpoint_protect("value", &value, 1, MPI_INT));
    MUST(MPIX_Checkpoint_save(WORLD));
    for (int shift = 1; shift <= world_size; shift++) {
        int rank = (world_rank + shift * shift) % world_size;
        MPI_Comm_split(WORLD, 0, rank, &shifted);
        CHECK(restore(shifted));
        CHECK_EQUAL(value, rank);
        MPI_Barrier(WORLD);
        /* Of six ranks on three hosts, a host has four parts, and its index. */
        CHECK_EQUAL(count_kept_memories(), 5);
        MPI_Comm_free(&shifted);
    }
}

static void saves_and_dies(void)
{
    int value = 0;
    MUST(MPIX_Checkpoint_protect("value", &value, 1, MPI_INT));
    for (; value < 2; value++)
        MUST(MPIX_Checkpoint_save(WORLD));
    raise(SIGKILL);
}

/* Rank 1 joins the save only when this has been refused. */
static void *protect_during_save(void *value)
{
    int error = MPI_SUCCESS;
    while (!error)
        error = MPIX_Checkpoint_protect("value", value, 1, MPI_INT);
    check_error(error, MPI_ERR_OTHER, "another thread is saving");
    check_error(MPIX_Checkpoint_save(MPI_COMM_SELF), MPI_ERR_OTHER, "another thread is saving");
    MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    return NULL;
}

static void second_thread(void)
{
    static int value;
    pthread_t thread = 0;
    return_errors();
    if (world_rank == 0)
        CHECK(pthread_create(&thread, NULL, protect_during_save, &value) == 0);
    else
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MUST(MPIX_Checkpoint_save(WORLD));
    if (world_rank == 0)
        pthread_join(thread, NULL);
}

static void two_groups(void)
{
    MPI_Comm half;
    bool is_first = world_rank < world_size / 2;
    int value = world_rank;
    return_errors();
    MPI_Comm_split(WORLD, is_first, world_rank, &half);
    MUST(MPIX_Checkpoint_protect("value", &value, 1, MPI_INT));
    if (is_first)
        MUST(MPIX_Checkpoint_save(half));
    MPI_Barrier(WORLD);
    for (int again = 0; !is_first && again < 2; again++)
        check_error(MPIX_Checkpoint_save(half), MPI_ERR_COMM, "other processes of this job use checkpoints");
    MPI_Barrier(WORLD);
    if (is_first)
        CHECK(restore(half) && value == world_rank);
    MPI_Comm_free(&half);
}

static void half_without_mpiexec(void)
{
    return_errors();
    check_error(MPIX_Checkpoint_save(MPI_COMM_SELF), MPI_ERR_COMM, "need more than half of them");
}

/* The limit on the size of files applies to the slots too. */
static void no_memory(void)
{
    static int values[1 << 18];
    struct rlimit limit;
    return_errors();
    values[0] = 1;
    MUST(MPIX_Checkpoint_protect("values", values, 1, MPI_INT));
    MUST(MPIX_Checkpoint_save(WORLD));
    getrlimit(RLIMIT_FSIZE, &limit);
    if (world_rank == 1)
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof values / 2, limit.rlim_max});
    values[0] = 2;
    /* First rank 1 has no room for its own part, and then, on several hosts, none for the copy of rank 0's.
     */
    for (int large_rank = 1; large_rank >= (getenv("SEVERAL_HOSTS") ? 0 : 1); large_rank--) {
        MUST(MPIX_Checkpoint_protect("values", values, world_rank == large_rank ? 1 << 18 : 1, MPI_INT));
        check_error(MPIX_Checkpoint_save(WORLD), MPI_ERR_NO_MEM, "ulimit -f");
    }
    MUST(MPIX_Checkpoint_protect("values", values, 1, MPI_INT));
    CHECK(restore(WORLD) && values[0] == 1);
    setrlimit(RLIMIT_FSIZE, &limit);
}

/* Under --on-failure continue, with a fault that kills some rank at some point. */
static void survives(void)
{
    static int values[1 << 16];
    int error = MPI_SUCCESS, flag = 0;
    return_errors();
    MUST(MPIX_Checkpoint_protect("values", values, 1 << 16, MPI_INT));
    for (int round = 0; round < 1000 && !error; round++) {
        values[0] = round;
        error = MPIX_Checkpoint_due(WORLD, &flag);
        if (!error)
            error = MPIX_Checkpoint_save(WORLD);
        if (!error)
            error = MPIX_Checkpoint_restore(WORLD, &flag);
        CHECK_EQUAL(values[0], round);
    }
    CHECK(class_of(error) == MPIX_ERR_PROC_FAILED || class_of(error) == MPIX_ERR_REVOKED);
    MPIX_Comm_revoke(WORLD);
    CHECK_CLASS(MPIX_Checkpoint_save(WORLD), MPIX_ERR_REVOKED);

    MPI_Comm survivors;
    MUST(MPIX_Comm_shrink(WORLD, &survivors));
    values[0] = -world_rank;
    MUST(MPIX_Checkpoint_save(survivors));
    values[0] = 1;
    CHECK(restore(survivors) && values[0] == -world_rank);
    MPI_Comm_free(&survivors);
}

static _Atomic bool is_disk_stalled;

/* In place of the C library's. */
__attribute__((visibility("default"))) int fsync(int descriptor)
{
    while (is_disk_stalled)
        usleep(1000);
    return (int)syscall(SYS_fsync, descriptor);
}

static bool has_file(const char *pattern)
{
    glob_t found = {0};
    bool has_match = glob(pattern, 0, NULL, &found) == 0;
    globfree(&found);
    return has_match;
}

static void slow_disk(void)
{
    is_disk_stalled = true;
    MUST(MPIX_Checkpoint_save(WORLD));
    while (!has_file("saved/*/rank-*.tmp"))
        usleep(1000);
    CHECK(!has_file("saved/*/rank-?-of-?"));
    MPI_Barrier(WORLD);
    is_disk_stalled = false;
}

/* Prints the time from the start of each save to when the next is due. */
static void intervals(void)
{
    double last_start = MPI_Wtime();
    for (int saves = 0; saves < 3;) {
        int due = 0;
        MUST(MPIX_Checkpoint_due(WORLD, &due));
        double before = MPI_Wtime();
        int lowest = due;
        MPI_Allreduce(MPI_IN_PLACE, &lowest, 1, MPI_INT, MPI_MIN, WORLD);
        CHECK_EQUAL(due, lowest);
        if (!due) {
            usleep(1000 * (unsigned)world_rank);
            continue;
        }
        printf("%d %f\n", world_rank, before - last_start);
        last_start = MPI_Wtime();
        MUST(MPIX_Checkpoint_save(WORLD));
        saves++;
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(rolls_back),      CASE(nothing_protected), CASE(derived_datatype),
        CASE(moves_and_grows), CASE(bad_arguments),     CASE(large_and_unaligned),
        CASE(misfit),          CASE(renumbered),        CASE(saves_and_dies),
        CASE(second_thread),   CASE(two_groups),        CASE(half_without_mpiexec),
        CASE(no_memory),       CASE(survives),          CASE(slow_disk),
        CASE(intervals),       CASE(leaves_one_out)};
    int level = argc > 1 && strcmp(argv[1], "second_thread") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    return RUN_CASES(argc, argv, level, cases);
}
