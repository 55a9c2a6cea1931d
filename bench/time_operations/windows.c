/* One-sided operations of two ranks, each on the other's window. The window is an allocated one, unless an
 * option says `created`, `shared` or `dynamic`. Each operation is flushed in a lasting epoch of
 * MPI_Win_lock_all, unless an option gives it an epoch of its own: `lock`, `lock_all`, `fence` or `pscw`. */
#include "operation.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE = 4096 };

static enum { FLUSH, LOCK, LOCK_ALL, FENCE, PSCW } synchronization;
static MPI_Win window;
static void *own_memory;
static MPI_Aint target; /* the displacement of the other rank's memory */
static MPI_Group other;
static MPI_Datatype spaced;

static void create_window(void)
{
    MPI_Aint room = 2 * (MPI_Aint)bytes;
    void *base;
    target = 0;
    if (has_option("created")) {
        MPI_Win_create(own_memory, room, 1, MPI_INFO_NULL, comm, &window);
    } else if (has_option("dynamic")) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window);
        MPI_Win_attach(window, own_memory, room);
        MPI_Get_address(own_memory, &target);
        MPI_Sendrecv_replace(&target, 1, MPI_AINT, !rank, 0, !rank, 0, comm, MPI_STATUS_IGNORE);
    } else if (has_option("shared")) {
        MPI_Win_allocate_shared(room, 1, MPI_INFO_NULL, comm, &base, &window);
    } else {
        MPI_Win_allocate(room, 1, MPI_INFO_NULL, comm, &base, &window);
    }
}

static void allocate_memory(void)
{
    if (posix_memalign(&own_memory, PAGE, 2 * (size_t)bytes) != 0)
        abort();
    memset(own_memory, 0, 2 * (size_t)bytes);
}

static void free_memory(void)
{
    free(own_memory);
}

static void create_and_free(void)
{
    create_window();
    MPI_Win_free(&window);
}

static void open_window(void)
{
    synchronization = has_option("lock")       ? LOCK
                      : has_option("lock_all") ? LOCK_ALL
                      : has_option("fence")    ? FENCE
                      : has_option("pscw")     ? PSCW
                                               : FLUSH;
    MPI_Group all;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, &(int){!rank}, &other);
    MPI_Group_free(&all);
    MPI_Type_vector(bytes / 8, 1, 2, MPI_DOUBLE, &spaced);
    MPI_Type_commit(&spaced);
    allocate_memory();
    create_window();
    if (synchronization == FLUSH)
        MPI_Win_lock_all(0, window);
    else if (synchronization == FENCE)
        MPI_Win_fence(0, window);
}

static void close_window(void)
{
    if (synchronization == FLUSH)
        MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    free_memory();
    MPI_Type_free(&spaced);
    MPI_Group_free(&other);
}

static void begin(void)
{
    if (synchronization == LOCK) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, !rank, 0, window);
    } else if (synchronization == LOCK_ALL) {
        MPI_Win_lock_all(0, window);
    } else if (synchronization == PSCW) {
        MPI_Win_post(other, 0, window);
        MPI_Win_start(other, 0, window);
    }
}

static void complete(void)
{
    if (synchronization == FLUSH) {
        MPI_Win_flush(!rank, window);
    } else if (synchronization == LOCK) {
        MPI_Win_unlock(!rank, window);
    } else if (synchronization == LOCK_ALL) {
        MPI_Win_unlock_all(window);
    } else if (synchronization == FENCE) {
        MPI_Win_fence(0, window);
    } else {
        MPI_Win_complete(window);
        MPI_Win_wait(window);
    }
}

#define DOUBLES bytes / 8, MPI_DOUBLE
#define DEFINE(name, call) \
    static void name(void) \
    {                      \
        begin();           \
        call;              \
        complete();        \
    }

DEFINE(put, MPI_Put(sent, bytes, MPI_BYTE, !rank, target, bytes, MPI_BYTE, window))
DEFINE(get, MPI_Get(received, bytes, MPI_BYTE, !rank, target, bytes, MPI_BYTE, window))
DEFINE(strided_put, MPI_Put(sent, DOUBLES, !rank, target, 1, spaced, window))
DEFINE(accumulate, MPI_Accumulate(sent, DOUBLES, !rank, target, DOUBLES, MPI_SUM, window))
DEFINE(get_accumulate,
       MPI_Get_accumulate(sent, DOUBLES, received, DOUBLES, !rank, target, DOUBLES, MPI_SUM, window))
DEFINE(fetch_and_op, MPI_Fetch_and_op(sent, received, MPI_INT64_T, !rank, target, MPI_SUM, window))
DEFINE(compare_and_swap, MPI_Compare_and_swap(sent, sent + 8, received, MPI_INT64_T, !rank, target, window))

static void rget(void)
{
    MPI_Request request;
    MPI_Rget(received, bytes, MPI_BYTE, !rank, target, bytes, MPI_BYTE, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

const struct operation window_operations[] = {
    {"put", put, 1, open_window, close_window},
    {"get", get, 1, open_window, close_window},
    {"rget", rget, 1, open_window, close_window},
    {"strided_put", strided_put, 1, open_window, close_window},
    {"accumulate", accumulate, 1, open_window, close_window},
    {"get_accumulate", get_accumulate, 1, open_window, close_window},
    {"fetch_and_op", fetch_and_op, 1, open_window, close_window},
    {"compare_and_swap", compare_and_swap, 1, open_window, close_window},
    {"new_window", create_and_free, 1, allocate_memory, free_memory},
    {0},
};
