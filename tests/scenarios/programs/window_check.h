/* What the test programs for windows share. */
#pragma once

#include "check.h"

#include <signal.h>
#include <stdbool.h>

/* A window of zeroed longs that returns its errors. FLAVOR is "allocate" or "create". */
static inline MPI_Win make_window(int cells)
{
    static long own[64];
    long *base = own;
    MPI_Win window;
    CHECK(cells <= 64);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Aint size = cells * (MPI_Aint)sizeof(long);
    if (strcmp(variable_or("FLAVOR", "create"), "allocate") == 0)
        CHECK_CLASS(MPI_Win_allocate(size, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window), 0);
    else
        CHECK_CLASS(MPI_Win_create(base, size, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &window), 0);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    memset(base, 0, (size_t)size);
    MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
    return window;
}

/* Adds to a cell of rank 0, and returns its former value. */
static inline long add_to_cell(MPI_Win window, int cell, long amount)
{
    long former = -1;
    CHECK_CLASS(MPI_Fetch_and_op(&amount, &former, MPI_LONG, 0, cell, MPI_SUM, window), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_flush(0, window), MPI_SUCCESS);
    return former;
}

static inline void tell(int rank)
{
    CHECK_CLASS(MPI_Send(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD), MPI_SUCCESS);
}

static inline void hear(int rank)
{
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

static inline void wait_for_end_of(int rank)
{
    CHECK(MPI_Recv(NULL, 0, MPI_BYTE, rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
}

static inline bool is_stopped(int pid)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    CHECK(file && fscanf(file, "%*d %*s %c", &state) == 1);
    fclose(file);
    return state == 'T';
}

static inline void stop_process(int pid)
{
    kill(pid, SIGSTOP);
    while (!is_stopped(pid))
        usleep(1000);
}

/* The error has this class, and its text has these words. */
#define CHECK_ERROR(call, expected, words) check_error(call, expected, words, __FILE__, __LINE__)
static inline void check_error(int code, int expected, const char *words, const char *file, int line)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    check_equal(class_of(code), expected, file, line, text);
    if (!strstr(text, words))
        check_failed(file, line, text);
}
