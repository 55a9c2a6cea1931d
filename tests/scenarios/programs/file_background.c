/* Nonblocking reads and writes. This program stands in for pwrite and pread, to hold them up. */
#include "check.h"

#include <errno.h>
#include <mpix_quit.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>

#define STANDS_IN __attribute__((visibility("default")))

enum { INTS = 256 * 1024 };

static int values[2 * INTS];
static MPI_File file;
static _Atomic bool holds_next_call;
static _Atomic int next_errno;
static sem_t call_has_begun, call_may_go_on;

static ssize_t call_when_allowed(long number, int descriptor, uintptr_t bytes, size_t length, off_t offset)
{
    if (atomic_exchange(&holds_next_call, false)) {
        sem_post(&call_has_begun);
        sem_wait(&call_may_go_on);
    }
    errno = atomic_exchange(&next_errno, 0);
    return errno ? -1 : syscall(number, descriptor, bytes, length, offset);
}

STANDS_IN ssize_t pwrite(int descriptor, const void *bytes, size_t length, off_t offset)
{
    return call_when_allowed(SYS_pwrite64, descriptor, (uintptr_t)bytes, length, offset);
}

STANDS_IN ssize_t pread(int descriptor, void *bytes, size_t length, off_t offset)
{
    return call_when_allowed(SYS_pread64, descriptor, (uintptr_t)bytes, length, offset);
}

static void open_file(void)
{
    sem_init(&call_has_begun, 0, 0);
    sem_init(&call_may_go_on, 0, 0);
    for (int i = 0; i < 2 * INTS; i++)
        values[i] = i;
    CHECK_CLASS(MPI_File_open(MPI_COMM_SELF, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file),
                0);
}

/* The access has begun with no further MPI call, and the application runs while it lasts. */
static int finish_held(MPI_Request *request)
{
    int flag = true, count = 0;
    MPI_Status status;
    sem_wait(&call_has_begun);
    MPI_Test(request, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    sem_post(&call_may_go_on);
    CHECK_CLASS(MPI_Wait(request, &status), MPI_SUCCESS);
    MPI_Get_elements(&status, MPI_INT, &count);
    return count;
}

static void accesses_overlap_with_computing(void)
{
    MPI_Request request;
    MPI_Datatype spaced;
    open_file();
    holds_next_call = true;
    MPI_File_iwrite_at_all(file, 0, values, INTS, MPI_INT, &request);
    CHECK_EQUAL(finish_held(&request), INTS);

    MPI_Type_vector(INTS, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    memset(values, -1, sizeof values);
    holds_next_call = true;
    MPI_File_iread_at(file, 2 * sizeof(int), values, 1, spaced, &request);
    MPI_Type_free(&spaced);
    CHECK_EQUAL(finish_held(&request), INTS - 2);
    for (int i = 0; i < 2 * INTS; i++)
        CHECK_EQUAL(values[i], i % 2 || i / 2 >= INTS - 2 ? -1 : i / 2 + 2);
    MPI_File_close(&file);
}

static void accesses_keep_their_order(void)
{
    MPI_Request requests[3];
    MPI_Offset size = 0, position = 0;
    int first[2] = {0};
    open_file();
    holds_next_call = true;
    MPI_File_iwrite(file, values, INTS, MPI_INT, &requests[0]);
    MPI_File_iwrite_at(file, 0, &values[9], 1, MPI_INT, &requests[1]);
    sem_post(&call_may_go_on);
    MPI_File_read_at(file, 0, first, 2, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(first[0] == 9 && first[1] == 1);

    MPI_File_iwrite(file, values, INTS, MPI_INT, &requests[2]);
    MPI_File_get_size(file, &size);
    CHECK_EQUAL(size, sizeof values);
    CHECK_CLASS(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);

    MPI_File_seek(file, -(MPI_Offset)sizeof(int), MPI_SEEK_END);
    MPI_File_iread(file, values, INTS, MPI_INT, &requests[0]);
    MPI_File_get_position(file, &position);
    CHECK_EQUAL(position, size);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void the_wait_reports_an_error(void)
{
    MPI_Request request;
    char text[MPI_MAX_ERROR_STRING];
    open_file();
    next_errno = ENOSPC;
    CHECK_CLASS(MPI_File_iwrite_at(file, 0, values, INTS, MPI_INT, &request), MPI_SUCCESS);
    int error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Error_string(error, text, &(int){0});
    CHECK(class_of(error) == MPI_ERR_NO_SPACE && strstr(text, "data"));
    CHECK_CLASS(MPI_File_close(&file), MPI_SUCCESS);
}

static void fail_and_free(void)
{
    MPI_Request request;
    next_errno = ENOSPC;
    CHECK_CLASS(MPI_File_iwrite_at(file, 0, values, INTS, MPI_INT, &request), MPI_SUCCESS);
    MPI_Request_free(&request);
}

static void the_error_of_a_freed_request_is_not_lost(void)
{
    open_file();
    fail_and_free();
    CHECK_CLASS(MPI_File_sync(file), MPI_ERR_NO_SPACE);
    CHECK_CLASS(MPI_File_sync(file), MPI_SUCCESS);
    fail_and_free();
    CHECK_CLASS(MPI_File_close(&file), MPI_ERR_NO_SPACE);
    CHECK_CLASS(MPI_File_close(&file), MPI_SUCCESS);
}

static void check_that_all_is_written(void)
{
    FILE *stream = fopen("data", "r");
    CHECK(stream && fseek(stream, 0, SEEK_END) == 0);
    CHECK_EQUAL(ftell(stream), sizeof values);
    fclose(stream);
}

static void closing_finishes_the_accesses(void)
{
    MPI_Request freed, kept;
    open_file();
    MPI_File_iwrite(file, values, INTS, MPI_INT, &freed);
    MPI_Request_free(&freed);
    MPI_File_iwrite(file, values, INTS, MPI_INT, &kept);
    MPI_File_close(&file);
    check_that_all_is_written();
    CHECK_CLASS(MPI_Wait(&kept, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

static void a_quit_finishes_them_before_the_exit_handlers(void)
{
    MPI_Request request;
    open_file();
    atexit(check_that_all_is_written);
    MPI_File_iwrite(file, values, 2 * INTS, MPI_INT, &request);
    MPIX_Quit_all(0);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {
        CASE(accesses_overlap_with_computing), CASE(accesses_keep_their_order),
        CASE(the_wait_reports_an_error),       CASE(the_error_of_a_freed_request_is_not_lost),
        CASE(closing_finishes_the_accesses),   CASE(a_quit_finishes_them_before_the_exit_handlers)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
