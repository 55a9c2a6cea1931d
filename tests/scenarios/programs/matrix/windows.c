/* Windows. Variant 0 is served by messages. Variant 1 is a shared segment if the ranks share memory, and then
 * needs no answer from the target. */
#include "matrix.h"

enum { WINDOW_BYTES = LARGE * sizeof(int) };

ROW(together, waits_and_fails, MPI_Win_create(c->data, WINDOW_BYTES, 1, MPI_INFO_NULL, c->comm, &c->win));
ROW(together, waits_and_fails, MPI_Win_allocate(8, 1, MPI_INFO_NULL, c->comm, &(void *){0}, &c->win));
ROW(together, waits_and_fails, MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, c->comm, &(void *){0}, &c->win));
ROW(together, waits_and_fails, MPI_Win_create_dynamic(MPI_INFO_NULL, c->comm, &c->win));

static bool is_allocated(const struct cell *c)
{
    return c->variant / c->row->variants == 1;
}

static void make_window(struct cell *c)
{
    MPI_Group world;
    if (is_allocated(c))
        MUST(MPI_Win_allocate(WINDOW_BYTES, 1, MPI_INFO_NULL, c->comm, &(void *){0}, &c->win));
    else
        MUST(MPI_Win_create(map_integers(LARGE), WINDOW_BYTES, 1, MPI_INFO_NULL, c->comm, &c->win));
    MUST(MPI_Win_set_errhandler(c->win, MPI_ERRORS_RETURN));
    MUST(MPI_Comm_group(c->comm, &world));
    MUST(MPI_Group_incl(world, 1, (int[]){rank == VICTIM ? OBSERVER : VICTIM}, &c->group));
    MUST(MPI_Group_free(&world));
}

#define AT_VICTIM(count) VICTIM, 0, count, MPI_INT
#define FROM_SOURCE(count) source_data, count, MPI_INT
#define INTO_DATA(count) c->data, count, MPI_INT
#define PUT MPI_Put(FROM_SOURCE(1), AT_VICTIM(1), c->win)
#define GET MPI_Get(INTO_DATA(1), AT_VICTIM(1), c->win)

/* Active target. */

static void open_fence_epoch(struct cell *c)
{
    make_window(c);
    MUST(MPI_Win_fence(0, c->win));
}

static void open_access_epoch(struct cell *c)
{
    make_window(c);
    c->may_not_wait = is_allocated(c);
    if (rank == VICTIM)
        MUST(MPI_Win_post(c->group, 0, c->win));
    if (rank == OBSERVER)
        MUST(MPI_Win_start(c->group, 0, c->win));
}
static const struct setup window = {.prepare = make_window, .variants = 2};
static const struct setup window_of_all = {.prepare = make_window, .is_collective = true, .variants = 2};
static const struct setup fenced = {.prepare = open_fence_epoch, .is_collective = true, .variants = 2};
static const struct setup started = {.prepare = open_access_epoch, .variants = 2};

ROW(window_of_all, waits_and_succeeds, MPI_Win_free(&c->win));
ROW(window_of_all, waits_and_fails, MPI_Win_fence(0, c->win));
STARTED_ROW(fenced, waits_and_fails, GET, MPI_Win_fence(0, c->win));
ROW(window, waits_and_fails, THEN(MPI_Win_start(c->group, 0, c->win), MPI_Win_complete(c->win)));
STARTED_ROW(started, fails_unless_the_quitter_answers, GET, MPI_Win_complete(c->win));
ROW(window, waits_and_fails, THEN(MPI_Win_post(c->group, 0, c->win), MPI_Win_wait(c->win)));
STARTED_ROW(window, waits_and_fails, MPI_Win_post(c->group, 0, c->win), MPI_Win_wait(c->win));
STARTED_ROW(window, waits_and_fails, MPI_Win_post(c->group, 0, c->win), POLL(MPI_Win_test(c->win, &c->flag)));

/* Passive target. */

static void make_passive_window(struct cell *c)
{
    make_window(c);
    c->may_not_wait = is_allocated(c);
}

static void lock_victim(struct cell *c)
{
    make_passive_window(c);
    if (rank == OBSERVER)
        MUST(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, VICTIM, 0, c->win));
}

static void lock_all(struct cell *c)
{
    make_passive_window(c);
    if (rank == OBSERVER)
        MUST(MPI_Win_lock_all(0, c->win));
}

static void let_victim_lock_bystander(struct cell *c)
{
    make_window(c);
    if (rank == VICTIM)
        MUST(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, BYSTANDER, 0, c->win));
}
static const struct setup unlocked = {.prepare = make_passive_window, .variants = 2};
static const struct setup locked = {.prepare = lock_victim, .variants = 2};
static const struct setup locked_all = {.prepare = lock_all, .variants = 2};
static const struct setup held_by_victim = {.prepare = let_victim_lock_bystander, .variants = 2};

#define FLUSH(call) THEN(call, MPI_Win_flush(VICTIM, c->win))
#define PASSIVE_ROW(setup, call) \
    DEFINE_ROW(setup, fails_unless_the_quitter_answers, MPI_SUCCESS, call, #call, 1)

PASSIVE_ROW(unlocked, FLUSH(MPI_Win_lock(MPI_LOCK_SHARED, VICTIM, 0, c->win)));
PASSIVE_ROW(unlocked, FLUSH(THEN(MPI_Win_lock_all(0, c->win), PUT)));
ROW(held_by_victim, waits_and_fails, MPI_Win_lock(MPI_LOCK_EXCLUSIVE, BYSTANDER, 0, c->win));
ROW(held_by_victim, waits_and_fails, MPI_Win_lock(MPI_LOCK_SHARED, BYSTANDER, 0, c->win));
PASSIVE_ROW(locked, FLUSH(MPI_Put(FROM_SOURCE(LARGE), AT_VICTIM(LARGE), c->win)));
PASSIVE_ROW(locked, FLUSH(MPI_Accumulate(FROM_SOURCE(LARGE), AT_VICTIM(LARGE), MPI_SUM, c->win)));
PASSIVE_ROW(locked, FLUSH(MPI_Put(FROM_SOURCE(1), AT_VICTIM(1), c->win)));
PASSIVE_ROW(locked, FLUSH(MPI_Get(INTO_DATA(LARGE), AT_VICTIM(LARGE), c->win)));
PASSIVE_ROW(locked, FLUSH(MPI_Accumulate(FROM_SOURCE(1), AT_VICTIM(1), MPI_SUM, c->win)));
PASSIVE_ROW(locked, FLUSH(MPI_Get_accumulate(FROM_SOURCE(1), INTO_DATA(1), AT_VICTIM(1), MPI_SUM, c->win)));
PASSIVE_ROW(locked, FLUSH(MPI_Fetch_and_op(source_data, c->data, MPI_INT, VICTIM, 0, MPI_SUM, c->win)));
PASSIVE_ROW(locked,
            FLUSH(MPI_Compare_and_swap(source_data, source_data, c->data, MPI_INT, VICTIM, 0, c->win)));
PASSIVE_ROW(locked, FLUSH(WAIT(MPI_Rput(FROM_SOURCE(1), AT_VICTIM(1), c->win, &c->request))));
PASSIVE_ROW(locked, FLUSH(WAIT(MPI_Raccumulate(FROM_SOURCE(1), AT_VICTIM(1), MPI_SUM, c->win, &c->request))));
PASSIVE_ROW(locked, WAIT(MPI_Rget(INTO_DATA(1), AT_VICTIM(1), c->win, &c->request)));
PASSIVE_ROW(locked, WAIT(MPI_Rget_accumulate(FROM_SOURCE(1), INTO_DATA(1), AT_VICTIM(1), MPI_SUM, c->win,
                                             &c->request)));
STARTED_ROW(locked, fails_unless_the_quitter_answers, PUT, MPI_Win_unlock(VICTIM, c->win));
STARTED_ROW(locked, fails_unless_the_quitter_answers, PUT, MPI_Win_flush(VICTIM, c->win));
STARTED_ROW(locked, fails_unless_the_quitter_answers, GET, MPI_Win_flush_local(VICTIM, c->win));
STARTED_ROW(locked_all, fails_unless_the_quitter_answers, PUT, MPI_Win_unlock_all(c->win));
STARTED_ROW(locked_all, fails_unless_the_quitter_answers, PUT, MPI_Win_flush_all(c->win));
STARTED_ROW(locked_all, fails_unless_the_quitter_answers, GET, MPI_Win_flush_local_all(c->win));
ROW(locked, succeeds_or_fails, MPI_Win_sync(c->win));

/* A request of a shared segment is complete from the start, so only the other kind has each way. */
static const struct setup locked_by_message = {.prepare = lock_victim};

REQUEST_ROW(locked_by_message, fails_unless_the_quitter_answers,
            MPI_Rget(INTO_DATA(1), AT_VICTIM(1), c->win, &c->request));
REQUEST_ROW(locked_by_message, succeeds_or_fails,
            MPI_Rput(FROM_SOURCE(1), AT_VICTIM(1), c->win, &c->request));

/* More than the target may have unanswered. That fills the channel, like a long message. */
static int put_a_lot(struct cell *c)
{
    int error = MPI_SUCCESS;
    for (int i = 0; i < 16 && !error; i++)
        error = MPI_Put(FROM_SOURCE(LARGE), AT_VICTIM(LARGE), c->win);
    return error;
}
static const struct setup flooded = {.prepare = lock_victim, .needs_job_of_its_own = true};

PASSIVE_ROW(flooded, FLUSH(put_a_lot(c)));
