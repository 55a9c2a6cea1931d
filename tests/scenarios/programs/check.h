/* What the test programs share. A program is a list of cases, of which its first argument picks one. */
#pragma once

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_EQUAL(actual, expected) check_equal(actual, expected, __FILE__, __LINE__, #actual)
#define CHECK_CLASS(call, expected) check_equal(class_of(call), expected, __FILE__, __LINE__, #call)
#define CASE(function)      \
    {                       \
#function, function \
    }
#define RUN_CASES(argc, argv, level, cases) \
    run_cases(argc, argv, level, cases, sizeof(cases) / sizeof(*(cases)))

enum { CHECK_FAILED_STATUS = 99 };

struct test_case {
    const char *name;
    void (*run)(void);
};

/* Of MPI_COMM_WORLD; set by RUN_CASES. */
static int world_rank __attribute__((unused)), world_size __attribute__((unused));

__attribute__((noreturn)) static inline void check_failed(const char *file, int line, const char *text)
{
    fprintf(stderr, "rank %d: %s:%d: check failed: %s\n", world_rank, file, line, text);
    _exit(CHECK_FAILED_STATUS);
}

/* Of the environment. */
static inline const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value ? value : otherwise;
}

static inline void check_equal(long long actual, long long expected, const char *file, int line,
                               const char *text)
{
    if (actual == expected)
        return;
    fprintf(stderr, "rank %d: got %lld, expected %lld\n", world_rank, actual, expected);
    check_failed(file, line, text);
}

static inline int class_of(int code)
{
    int error_class = -1;
    MPI_Error_class(code, &error_class);
    return error_class;
}

/* The next number below `bound` of a seeded sequence (splitmix64). */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return (z ^ (z >> 31)) % bound;
}

/* Runs the named cases between MPI_Init_thread and MPI_Finalize, or all of them if none is named. */
static inline int run_cases(int argc, char **argv, int level, const struct test_case *cases, size_t count)
{
    int provided = 0;
    MPI_Init_thread(&argc, &argv, level, &provided);
    CHECK(provided >= level);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    for (size_t i = 0; argc == 1 && i < count; i++)
        cases[i].run();
    for (int argument = 1; argument < argc; argument++) {
        size_t i = 0;
        while (i < count && strcmp(cases[i].name, argv[argument]) != 0)
            i++;
        CHECK(i < count);
        cases[i].run();
    }
    return MPI_Finalize();
}
