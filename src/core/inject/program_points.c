#include "core/inject/program_points.h"

#include "base/memory.h"
#include "base/tracepoint.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"

#include <mpix_fault.h>
#include <pthread.h>
#include <uthash.h>

_Static_assert(PROGRAM_POINT_NAME_BYTES == MPIX_MAX_FAULT_POINT_NAME, "the public header states the limit");

/* Of one process. A point in an inner loop would otherwise fill the disk. */
enum { MAX_LOGGED_PASSES = 10000 };

struct program_point {
    char name[PROGRAM_POINT_NAME_BYTES];
    uint64_t count;
    UT_hash_handle hh;
};

static void (*_Atomic watcher)(const char *name, uint64_t count);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct program_point *points;
static uint64_t total_count;

void program_points_watch(void (*on_pass)(const char *name, uint64_t count))
{
    watcher = on_pass;
}

static struct program_point *find_or_add(const char *name)
{
    struct program_point *point;
    HASH_FIND_STR(points, name, point);
    if (!point) {
        point = memory_zeroed(1, sizeof *point);
        memcpy(point->name, name, strlen(name));
        HASH_ADD_STR(points, name, point);
    }
    return point;
}

static void log_event(enum event_kind kind, const char *name, uint64_t count)
{
    if (trace_event_hook)
        pmi_report_named_event(&(struct event){.kind = kind, .value = (int64_t)count}, name);
}

int program_point_pass(const char *name)
{
    if (!program_point_is_valid(name))
        return error_detail(MPI_ERR_ARG, "name is '%.80s', but " PROGRAM_POINT_RULE, name);
    if (!watcher)
        return MPI_SUCCESS;
    pthread_mutex_lock(&lock);
    uint64_t count = ++find_or_add(name)->count;
    uint64_t total = ++total_count;
    pthread_mutex_unlock(&lock);
    if (total <= MAX_LOGGED_PASSES)
        log_event(EVENT_POINT, name, count);
    else if (total == MAX_LOGGED_PASSES + 1)
        log_event(EVENT_POINTS_OMITTED, name, count);
    watcher(name, count);
    return MPI_SUCCESS;
}

void program_points_report_counts(void)
{
    pthread_mutex_lock(&lock);
    for (const struct program_point *point = points; point; point = point->hh.next)
        log_event(EVENT_REACHED, point->name, point->count);
    pthread_mutex_unlock(&lock);
}
