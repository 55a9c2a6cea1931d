#include "bindings/fortran/staging.h"

#include "base/memory.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>

/* An array section, or else the handle of a communicator. */
struct staged_argument {
    struct staged_argument *next;
    int rank; /* the target, if it is attached to a window */

    struct array_descriptor *array;
    size_t count;
    char *copy;     /* what C uses */
    char *original; /* the copy as it was, to see what C has changed; NULL if C only reads */

    MPI_Comm late_comm; /* what C sets */
    int *comm;          /* Fortran's variable */
};

/* A request or a window to which something staged is attached. */
struct staging_owner {
    int handle;
    struct staged_argument *staged;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct staging_owner *owners;
/* Those of requests that were freed before they were complete. C may still use them, so they stay. */
static struct staged_argument *orphans;
static atomic_bool any_attached; /* lets a program that stages nothing do without the lock */

static size_t extent(const struct array_dimension *dimension)
{
    return dimension->upper < dimension->lower ? 0 : (size_t)(dimension->upper - dimension->lower + 1);
}

/* The number of elements, or 0 if they are contiguous. An array of assumed size seems empty. */
static size_t count_scattered(const struct array_descriptor *array)
{
    size_t count = 1;
    bool is_scattered = false;
    for (const struct array_dimension *each = array->dimensions; each < array->dimensions + array->rank;
         each++) {
        if (extent(each) > 1 && each->stride != (ptrdiff_t)count)
            is_scattered = true;
        count *= extent(each);
    }
    return is_scattered ? count : 0;
}

static char *element(const struct array_descriptor *array, size_t index)
{
    ptrdiff_t offset = 0;
    for (const struct array_dimension *each = array->dimensions; index; each++) {
        size_t length = extent(each);
        assert(length > 0);
        offset += (ptrdiff_t)(index % length) * each->stride;
        index /= length;
    }
    return array->base + offset * (ptrdiff_t)array->element_bytes;
}

static void copy_in(const struct staged_argument *staged)
{
    size_t bytes = staged->array->element_bytes;
    for (size_t i = 0; i < staged->count; i++)
        memcpy(staged->copy + i * bytes, element(staged->array, i), bytes);
    if (staged->original)
        memcpy(staged->original, staged->copy, staged->count * bytes);
}

static void copy_back(const struct staged_argument *staged)
{
    if (staged->late_comm)
        *staged->comm = handle_for_fortran(staged->late_comm);
    if (!staged->array || !staged->original)
        return;
    size_t bytes = staged->array->element_bytes;
    for (size_t i = 0; i < staged->count; i++) {
        const char *current = staged->copy + i * bytes;
        char *former = staged->original + i * bytes;
        if (memcmp(current, former, bytes) != 0) {
            memcpy(former, current, bytes);
            memcpy(element(staged->array, i), former, bytes);
        }
    }
}

static void destroy(struct staged_argument *staged)
{
    free(staged->array);
    free(staged->copy);
    free(staged->original);
    free(staged);
}

void *lasting_address(const struct array_descriptor *array)
{
    return count_scattered(array) ? MPI_IN_PLACE : abi_buffer(array->base);
}

void *stage_section(struct call_scratch *scratch, const struct array_descriptor *array, bool is_written)
{
    size_t count = count_scattered(array);
    size_t bytes = count * array->element_bytes;
    if (!bytes)
        return abi_buffer(array->base);
    struct staged_argument *staged = memory_allocate(sizeof *staged);
    *staged = (struct staged_argument){
        .array = memory_copy(array, sizeof *array + array->rank * sizeof *array->dimensions),
        .count = count,
        .copy = memory_allocate(bytes),
        .original = is_written ? memory_allocate(bytes) : NULL};
    LL_PREPEND(scratch->staged, staged);
    copy_in(staged);
    return staged->copy;
}

MPI_Comm *stage_comm(struct call_scratch *scratch, int *comm)
{
    struct staged_argument *staged = memory_zeroed(1, sizeof *staged);
    staged->comm = comm;
    LL_PREPEND(scratch->staged, staged);
    return &staged->late_comm;
}

void staging_finish(struct call_scratch *scratch)
{
    struct staged_argument *staged = NULL;
    struct staged_argument *next = NULL;
    LL_FOREACH_SAFE (scratch->staged, staged, next) {
        copy_back(staged);
        destroy(staged);
    }
    scratch->staged = NULL;
}

static struct staging_owner *find_owner(int handle)
{
    struct staging_owner *owner;
    HASH_FIND_INT(owners, &handle, owner);
    return owner;
}

void staging_attach(struct call_scratch *scratch, int handle, int rank)
{
    pthread_mutex_lock(&lock);
    struct staging_owner *owner = find_owner(handle);
    if (!owner) {
        owner = memory_zeroed(1, sizeof *owner);
        owner->handle = handle;
        HASH_ADD_INT(owners, handle, owner);
    }
    while (scratch->staged) {
        struct staged_argument *staged = scratch->staged;
        scratch->staged = staged->next;
        staged->rank = rank;
        LL_PREPEND(owner->staged, staged);
    }
    any_attached = true;
    pthread_mutex_unlock(&lock);
}

enum staging_action { COPY_IN, COPY_BACK, COPY_BACK_AND_FREE, COPY_BACK_AND_ORPHAN };

static void apply_to_owner(struct staging_owner *owner, int rank, enum staging_action action)
{
    struct staged_argument **cursor = &owner->staged;
    while (*cursor) {
        struct staged_argument *staged = *cursor;
        if (rank != MPI_ANY_SOURCE && rank != staged->rank) {
            cursor = &staged->next;
            continue;
        }
        if (action == COPY_IN && staged->array)
            copy_in(staged);
        else
            copy_back(staged);
        if (action == COPY_BACK_AND_FREE) {
            *cursor = staged->next;
            destroy(staged);
        } else if (action == COPY_BACK_AND_ORPHAN) {
            *cursor = staged->next;
            LL_PREPEND(orphans, staged);
        } else {
            cursor = &staged->next;
        }
    }
}

static void apply(int handle, int rank, enum staging_action action)
{
    if (!any_attached)
        return;
    pthread_mutex_lock(&lock);
    struct staging_owner *owner = find_owner(handle);
    if (owner)
        apply_to_owner(owner, rank, action);
    if (owner && !owner->staged) {
        HASH_DEL(owners, owner);
        free(owner);
    }
    any_attached = owners != NULL;
    pthread_mutex_unlock(&lock);
}

void staging_before_start(const int *requests, int count)
{
    for (int i = 0; i < count; i++)
        apply(requests[i], MPI_ANY_SOURCE, COPY_IN);
}

void staging_after_completion(int *requests, const MPI_Request *now, int count)
{
    for (int i = 0; i < count; i++) {
        apply(requests[i], MPI_ANY_SOURCE, now[i] == MPI_REQUEST_NULL ? COPY_BACK_AND_FREE : COPY_BACK);
        if (now[i] == MPI_REQUEST_NULL && requests[i] != handle_for_fortran(MPI_REQUEST_NULL))
            requests[i] = handle_for_fortran(MPI_REQUEST_NULL);
    }
}

void staging_before_request_free(int request)
{
    int is_complete = 0;
    if (any_attached &&
        PMPI_Request_get_status(handle_for_c(request), &is_complete, MPI_STATUS_IGNORE) == MPI_SUCCESS)
        apply(request, MPI_ANY_SOURCE, is_complete ? COPY_BACK_AND_FREE : COPY_BACK_AND_ORPHAN);
}

void staging_after_window_sync(int window, int rank)
{
    apply(window, rank, COPY_BACK_AND_FREE);
}
