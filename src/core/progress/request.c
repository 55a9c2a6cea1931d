#include "core/progress/request.h"

#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"

#include <assert.h>

static __attribute__((noinline)) void announce_completion(struct progress *progress, struct request *request)
{
    if (unlikely(request->error))
        progress->failed_requests++;
    progress_notify(progress);
    if (request->on_complete)
        request->on_complete(request);
    else if (unlikely(request->orphaned))
        request->class->release(request);
}

/* Mostly nobody has to be told, and the rest is short enough to be inlined. */
inline void request_complete(struct progress *progress, struct request *request, int error)
{
    assert(!request->complete);
    request->error = error;
    request->complete = true;
    if (error || request->on_complete || request->orphaned ||
        atomic_load_explicit(&progress->sleepers, memory_order_relaxed))
        announce_completion(progress, request);
}

bool request_abandon_if_hopeless(struct request *request)
{
    int error = request->class->diagnose ? request->class->diagnose(request) : MPI_SUCCESS;
    if (!error || request->complete)
        return false;
    request->diagnosed = true;
    request->class->abandon(request, error);
    return true;
}

void request_describe(struct request *request, struct wait_description *description)
{
    if (request->complete)
        return;
    assert(request->class->describe);
    request->class->describe(request, description);
}

struct request_wait {
    struct progress *progress;
    struct request *request;
};

/* A blocking call has no request to leave pending, so a failure that interrupts a wildcard receive fails it.
 */
static COLD void abandon_if_interrupted(const struct request_wait *wait)
{
    struct request *request = wait->request;
    progress_poll(wait->progress); /* a message that has arrived comes first */
    if (request->complete || !request->class->interruption(request))
        return;
    error_detail_set_class(MPIX_ERR_PROC_FAILED);
    request->diagnosed = true;
    request->class->abandon(request, MPIX_ERR_PROC_FAILED);
}

static inline bool request_wait_is_over(void *subject)
{
    const struct request_wait *wait = subject;
    struct request *request = wait->request;
    if (!request->complete && request->class->interruption && request->class->interruption(request))
        abandon_if_interrupted(wait);
    return request->complete;
}

static void describe_request_wait(void *subject, struct wait_description *description)
{
    request_describe(((struct request_wait *)subject)->request, description);
}

static void diagnose_request_wait(void *subject)
{
    request_abandon_if_hopeless(((struct request_wait *)subject)->request);
}

/* With the wait inlined, a message that ends it reaches the caller through three returns fewer. */
__attribute__((flatten)) int request_await(struct progress *progress, struct request *request)
{
    static const struct wait_class class = {
        .is_over = request_wait_is_over, .describe = describe_request_wait, .stalled = diagnose_request_wait};
    wait_until(progress, &class, &(struct request_wait){.progress = progress, .request = request});
    progress_flush(progress);
    return request_collect(request);
}

/* Like the handles that point into it, it belongs to the process and outlives any engine. */
/* MPI_internal holds the number of bytes, then whether the operation was cancelled. */
void request_fill_status(const struct request *request, MPI_Status *status)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    status->MPI_SOURCE = request->source;
    status->MPI_TAG = request->tag;
    status_set_bytes(status, request->bytes);
    status_set_cancelled(status, request->cancelled);
}
