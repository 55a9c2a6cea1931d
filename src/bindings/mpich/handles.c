#include "bindings/mpich/handles.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

enum { MPICH_C_FLOAT16 = 0x4c000246 };

struct late_handle {
    MPI_Comm comm; /* NULL until it is set */
    int *target;
    struct late_handle *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct late_handle *late_handles;
_Atomic bool handles_are_late;

void *handle_find_substitute(int handle)
{
    return handle == MPICH_C_FLOAT16 ? MPI_REAL2 : NULL;
}

int handle_for_mpich(const void *handle)
{
    if ((uintptr_t)handle < OBJECT_PREDEFINED_SLOTS)
        return mpich_handles[(uintptr_t)handle];
    return (int)(MPICH_FIRST_CREATED + (unsigned)(MPIX_Private_to_integer(handle) - OBJECT_PREDEFINED_LIMIT));
}

MPI_Comm *handle_reserve_late(int *target)
{
    if (!target)
        return NULL;
    struct late_handle *late = memory_zeroed(1, sizeof *late);
    late->target = target;
    pthread_mutex_lock(&lock);
    LL_PREPEND(late_handles, late);
    handles_are_late = true;
    pthread_mutex_unlock(&lock);
    return &late->comm;
}

static void forget(struct late_handle *late)
{
    LL_DELETE(late_handles, late);
    handles_are_late = late_handles != NULL;
}

void handle_cancel_late(MPI_Comm *reserved)
{
    if (!reserved)
        return;
    struct late_handle *late = container_of(reserved, struct late_handle, comm);
    pthread_mutex_lock(&lock);
    forget(late);
    pthread_mutex_unlock(&lock);
    free(late);
}

void handles_deliver_late(void)
{
    struct late_handle *late = NULL;
    struct late_handle *next = NULL;
    pthread_mutex_lock(&lock);
    LL_FOREACH_SAFE (late_handles, late, next) {
        if (!late->comm)
            continue;
        *late->target = handle_for_mpich(late->comm);
        forget(late);
        free(late);
    }
    pthread_mutex_unlock(&lock);
}
