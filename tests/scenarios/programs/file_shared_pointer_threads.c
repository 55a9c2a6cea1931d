/* Several threads of each rank append at the shared pointer. Every record is in the file once. */
#include "check.h"

#include <pthread.h>

enum { THREADS = 4, RECORDS = 100, QUERIES = 200 };

static MPI_File file;

static void *append(void *writer)
{
    for (int record = 0; record < RECORDS; record++) {
        MPI_File_write_shared(file, writer, 1, MPI_INT, MPI_STATUS_IGNORE);
        /* These make a thread wait for another rank, so that its siblings enter the library meanwhile. */
        for (int i = 0; i < QUERIES; i++)
            MPI_File_get_position_shared(file, &(MPI_Offset){0});
    }
    return NULL;
}

static void count_records(void)
{
    int *counts = calloc((size_t)world_size * THREADS, sizeof *counts);
    for (int place = 0; place < world_size * THREADS * RECORDS; place++) {
        int writer = -1;
        MPI_File_read_at(file, place * (MPI_Offset)sizeof writer, &writer, 1, MPI_INT, MPI_STATUS_IGNORE);
        CHECK(writer >= 0 && writer < world_size * THREADS);
        counts[writer]++;
    }
    for (int writer = 0; writer < world_size * THREADS; writer++)
        CHECK_EQUAL(counts[writer], RECORDS);
    free(counts);
}

static void no_record_is_lost(void)
{
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    pthread_t threads[THREADS];
    int writers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        writers[i] = world_rank * THREADS + i;
        CHECK(pthread_create(&threads[i], NULL, append, &writers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    count_records();
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(no_record_is_lost)};
    return RUN_CASES(argc, argv, MPI_THREAD_MULTIPLE, cases);
}
