#include "bindings/fortran/loan.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>

struct loan {
    struct loan *next;
    int rank;
    struct descriptor *array;
    size_t count;
    char *copy, *original; /* the second is NULL if C only reads */
    MPI_Comm late_comm;
    int *comm;
};

/* A request or a window that has loans. */
struct keeper {
    int handle;
    struct loan *loans;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct keeper *keepers;
static struct loan *forsaken; /* those of requests that were freed before they were complete */
static atomic_bool any_kept;

static size_t extent(const struct dimension *dimension)
{
    return dimension->upper < dimension->lower ? 0 : (size_t)(dimension->upper - dimension->lower + 1);
}

/* The number of elements, or 0 if they are contiguous. An array of assumed size seems empty. */
static size_t count_scattered(const struct descriptor *array)
{
    size_t count = 1;
    bool is_scattered = false;
    for (const struct dimension *each = array->dimensions; each < array->dimensions + array->rank; each++) {
        is_scattered |= extent(each) > 1 && each->stride != (ptrdiff_t)count;
        count *= extent(each);
    }
    return is_scattered ? count : 0;
}

static char *element(const struct descriptor *array, size_t index)
{
    ptrdiff_t offset = 0;
    for (const struct dimension *each = array->dimensions; index; index /= extent(each++))
        offset +=
            (ptrdiff_t)(index % extent(each)) * each->stride; // NOLINT(*DivideZero): the array has elements
    return array->base + offset * (ptrdiff_t)array->element_bytes;
}

static void copy_in(const struct loan *loan)
{
    size_t bytes = loan->array->element_bytes;
    for (size_t i = 0; i < loan->count; i++)
        memcpy(loan->copy + i * bytes, element(loan->array, i), bytes);
    if (loan->original)
        memcpy(loan->original, loan->copy, loan->count * bytes);
}

static void copy_back(const struct loan *loan)
{
    if (loan->late_comm)
        *loan->comm = handle_for_fortran(loan->late_comm);
    for (size_t i = 0; loan->array && loan->original && i < loan->count; i++) {
        size_t bytes = loan->array->element_bytes, at = i * bytes;
        if (memcmp(loan->copy + at, loan->original + at, bytes) != 0)
            memcpy(element(loan->array, i), memcpy(loan->original + at, loan->copy + at, bytes), bytes);
    }
}

static void destroy(struct loan *loan)
{
    free(loan->array);
    free(loan->copy);
    free(loan->original);
    free(loan);
}

void *loan_section(struct scratch *scratch, const struct descriptor *array, bool is_written)
{
    size_t count = count_scattered(array), bytes = count * array->element_bytes;
    if (!bytes)
        return buffer_for_c(array->base);
    struct loan *loan = memory_allocate(sizeof *loan);
    *loan =
        (struct loan){.array = memory_copy(array, sizeof *array + array->rank * sizeof *array->dimensions),
                      .count = count,
                      .copy = memory_allocate(bytes),
                      .original = is_written ? memory_allocate(bytes) : NULL};
    LL_PREPEND(scratch->loans, loan);
    copy_in(loan);
    return loan->copy;
}

MPI_Comm *loan_comm(struct scratch *scratch, int *comm)
{
    struct loan *loan = memory_zeroed(1, sizeof *loan);
    loan->comm = comm;
    LL_PREPEND(scratch->loans, loan);
    return &loan->late_comm;
}

void loans_return(struct scratch *scratch)
{
    for (struct loan *loan; (loan = scratch->loans); destroy(loan)) {
        scratch->loans = loan->next;
        copy_back(loan);
    }
}

static struct keeper *find_keeper(int handle)
{
    struct keeper *keeper;
    HASH_FIND_INT(keepers, &handle, keeper);
    return keeper;
}

void loans_hand_over(struct scratch *scratch, int handle, int rank)
{
    pthread_mutex_lock(&lock);
    struct keeper *keeper = find_keeper(handle);
    if (!keeper) {
        keeper = memory_zeroed(1, sizeof *keeper);
        keeper->handle = handle;
        HASH_ADD_INT(keepers, handle, keeper);
    }
    for (struct loan *loan; (loan = scratch->loans);) {
        scratch->loans = loan->next;
        loan->rank = rank;
        LL_PREPEND(keeper->loans, loan);
    }
    any_kept = true;
    pthread_mutex_unlock(&lock);
}

enum treatment { REFRESH, DELIVER, FINISH, FORSAKE };

static void treat_loans(struct keeper *keeper, int rank, enum treatment treatment)
{
    for (struct loan **link = &keeper->loans, *loan; (loan = *link);) {
        bool is_meant = rank == MPI_ANY_SOURCE || rank == loan->rank;
        if (is_meant && treatment == REFRESH && loan->array)
            copy_in(loan);
        else if (is_meant)
            copy_back(loan);
        if (!is_meant || treatment == REFRESH || treatment == DELIVER) {
            link = &loan->next;
            continue;
        }
        *link = loan->next;
        if (treatment == FINISH)
            destroy(loan);
        else
            LL_PREPEND(forsaken, loan);
    }
}

static void treat(int handle, int rank, enum treatment treatment)
{
    if (!any_kept)
        return;
    pthread_mutex_lock(&lock);
    struct keeper *keeper = find_keeper(handle);
    if (keeper)
        treat_loans(keeper, rank, treatment);
    if (keeper && !keeper->loans) {
        HASH_DEL(keepers, keeper);
        free(keeper);
    }
    any_kept = keepers != NULL;
    pthread_mutex_unlock(&lock);
}

void loans_refresh(const int *requests, int count)
{
    for (int i = 0; i < count; i++)
        treat(requests[i], MPI_ANY_SOURCE, REFRESH);
}

void loans_settle_requests(int *requests, const MPI_Request *now, int count)
{
    for (int i = 0; i < count; i++) {
        treat(requests[i], MPI_ANY_SOURCE, now[i] == MPI_REQUEST_NULL ? FINISH : DELIVER);
        if (now[i] == MPI_REQUEST_NULL && requests[i] != handle_for_fortran(MPI_REQUEST_NULL))
            requests[i] = handle_for_fortran(MPI_REQUEST_NULL);
    }
}

void loans_abandon(int request)
{
    int is_complete = 0;
    if (any_kept &&
        PMPI_Request_get_status(handle_for_c(request), &is_complete, MPI_STATUS_IGNORE) == MPI_SUCCESS)
        treat(request, MPI_ANY_SOURCE, is_complete ? FINISH : FORSAKE);
}

void loans_settle_window(int window, int rank)
{
    treat(window, rank, FINISH);
}
