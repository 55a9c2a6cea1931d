/* The matrix: every call that can wait, against a peer's death, a peer's quit and a revocation.
 *
 * A job has three ranks. The victim helps to prepare, and then stops itself, so that not even its background
 * thread answers. The observer makes each call, and must get the expected class. The bystander joins in the
 * collective calls, and brings the event about. Each file of this folder has the rows of one chapter. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* The victim is first, so that a scan at the observer needs it. */
enum role { VICTIM, BYSTANDER, OBSERVER, RANKS };
enum event { DEATH, QUIT, REVOCATION, EVENTS };

extern int rank;
extern enum event event;

/* A class, for an event that has no bearing on the row. */
enum { NOT_APPLICABLE = -1 };

struct expectation {
    int classes[EVENTS];
    bool may_not_wait;        /* it may succeed before an event that was meant to come during it */
    bool quitter_may_answer;  /* the victim runs again in order to quit, and may then let it succeed */
    bool may_succeed;         /* whenever the event comes */
    bool outlasts_revocation; /* it goes on waiting, and the victim then makes the call too */
};

#define LOSS_CLASSES .classes = {MPIX_ERR_PROC_FAILED, MPI_ERR_PROC_ABORTED, MPIX_ERR_REVOKED}
#define SUCCESS_CLASSES .classes = {MPI_SUCCESS, MPI_SUCCESS, MPI_SUCCESS}

extern const struct expectation waits_and_fails, fails_if_it_is_late, fails_unless_the_quitter_answers,
    waits_and_succeeds, succeeds, succeeds_or_fails;

/* One variant of one row, with objects of its own. The driver revokes and frees those that are not null. */
struct cell {
    const struct row *row;
    int number, variant;
    MPI_Comm comm, second_comm, new_comm;
    MPI_Win win;
    MPI_File file;
    MPI_Request request, second_request;
    MPI_Message message;
    MPI_Session session;
    MPI_Group group;
    char port[MPI_MAX_PORT_NAME];
    int descriptor, flag;
    int *data;         /* LARGE integers to receive into */
    bool may_not_wait; /* a setup may add this to the row's expectation */
    int error;         /* for POLL */
};

struct setup {
    void (*prepare)(struct cell *cell);  /* optional; at all ranks. `comm` is a duplicate of the world */
    void (*last_act)(struct cell *cell); /* optional; at the victim, just before it stops */
    bool is_collective;                  /* the bystander makes the call too */
    bool needs_threads, needs_job_of_its_own;
    int variants; /* 0 stands for 1 */
};

extern const struct setup alone, together, intercomm;

struct row {
    const char *setup_name, *text;
    const struct setup *setup;
    const struct expectation *expectation;
    int (*start)(struct cell *cell); /* comes before the event, with the victim stopped, and must succeed */
    int (*call)(struct cell *cell);
    int variants;
    struct row *next;
};

void register_row(struct row *row);

#define DEFINE_ROW(...) DEFINE_NUMBERED_ROW(__COUNTER__, __VA_ARGS__)
#define DEFINE_NUMBERED_ROW(number, ...) DEFINE_ROW_FUNCTIONS(number, __VA_ARGS__)
#define DEFINE_ROW_FUNCTIONS(number, setup, expectation, start, call, text, variants)   \
    static int start_##number(__attribute__((unused)) struct cell *c)                   \
    {                                                                                   \
        return start;                                                                   \
    }                                                                                   \
    static int call_##number(__attribute__((unused)) struct cell *c)                    \
    {                                                                                   \
        return call;                                                                    \
    }                                                                                   \
    __attribute__((constructor)) static void register_##number(void)                    \
    {                                                                                   \
        static struct row row = {#setup,         text,          &setup,   &expectation, \
                                 start_##number, call_##number, variants, NULL};        \
        register_row(&row);                                                             \
    }                                                                                   \
    struct row

/* The expressions give an error code, and see the cell as `c`. Their text names the row, and
 * test_blocking_calls_under_faults.py reads from it which functions are covered. */
#define ROW(setup, expectation, call) DEFINE_ROW(setup, expectation, MPI_SUCCESS, call, #call, 1)
#define STARTED_ROW(setup, expectation, start, call) \
    DEFINE_ROW(setup, expectation, start, call, #start "; " #call, 1)
/* `start` leaves a request in c->request, which is then completed in each of the ways. */
#define REQUEST_ROW(setup, expectation, start) \
    DEFINE_ROW(setup, expectation, start, complete(c, c->variant % WAYS), #start, WAYS)

/* The first error of two calls. */
#define THEN(first, second) (__extension__((first) ?: (second)))
/* For a call that leaves a request, or a persistent one, in c->request. */
#define WAIT(call) THEN(call, MPI_Wait(&c->request, MPI_STATUS_IGNORE))
#define START(call) THEN(call, MPI_Start(&c->request))
#define START_AND_WAIT(call) WAIT(START(call))
/* Repeats a call until it fails or sets c->flag. */
#define POLL(call)                               \
    __extension__({                              \
        while (!(c->error = (call)) && !c->flag) \
            pause_polling();                     \
        c->error;                                \
    })

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
#define MUST(call) REQUIRE((call) == MPI_SUCCESS)
__attribute__((noreturn)) void give_up(const char *file, int line, const char *text);

/* completion.c: the ways to complete c->request. Gives the request's own error. */
enum { WAYS = 12 };
extern const char *const way_names[WAYS];
int complete(struct cell *cell, int way);

void pause_polling(void);
/* Zeros, which take no memory until they are written. They last until the process ends. */
int *map_integers(size_t count);

/* A message of LARGE integers waits for its receive. */
enum { LARGE = 1 << 19 };
extern int source_data[2 * LARGE];
/* Three in four of LARGE integers. Such a message waits too, and is never copied straight from the sender's
 * memory. */
extern MPI_Datatype strided;
