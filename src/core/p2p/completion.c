#include "core/p2p/completion.h"

#include "core/engine/library_engine.h"
#include "core/p2p/generalized.h"
#include "core/p2p/operation.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"

#include <stdio.h>

struct batch {
    struct waiter waiter;
    int count;
    const MPI_Request *handles;
    int first_open; /* the requests before it are complete */
};

/* NULL for a null handle and for an inactive request. */
static inline struct request *active(MPI_Request handle)
{
    struct request *request = (struct request *)handle;
    return handle != MPI_REQUEST_NULL && request->active ? request : NULL;
}

static inline int interruption(struct request *request)
{
    return unlikely(library_engine->ended_count) && request->class->interruption
               ? request->class->interruption(request)
               : MPI_SUCCESS;
}

static void set_empty(MPI_Status *status)
{
    request_fill_status(&(struct request){.source = MPI_ANY_SOURCE, .tag = MPI_ANY_TAG}, status);
    if (status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = MPI_SUCCESS;
}

static inline int release(struct request *request)
{
    if (unlikely(request->class == &generalized_class))
        return generalized_release(request);
    request->class->release(request);
    return MPI_SUCCESS;
}

/* Reports a request that is complete or interrupted. */
static inline int report(enum completion_mode mode, const MPI_Request *handle, MPI_Status *status, bool blame)
{
    struct request *request = (struct request *)*handle;
    int error = likely(request->complete) ? request_collect(request) : interruption(request);
    request_fill_status(request, status);
    if (unlikely(error) && blame)
        operation_set_error_object(request->parent);
    if (unlikely(mode == COMPLETION_PEEK || !request->complete))
        return error;
    request->active = false;
    if (request->class->start)
        return error;
    *(MPI_Request *)handle = MPI_REQUEST_NULL;
    int release_error = release(request);
    return error ? error : release_error;
}

enum { NONE_READY = -1, NONE_ACTIVE = -2 };

static int find_ready(const struct batch *batch)
{
    int found = NONE_ACTIVE;
    for (int i = 0; i < batch->count; i++) {
        struct request *request = active(batch->handles[i]);
        if (request && request->complete)
            return i;
        if (request && found < 0)
            found = interruption(request) ? i : NONE_READY;
    }
    return found;
}

/* A wait for any is hopeless only if each request is. */
static void diagnose_any(struct waiter *waiter)
{
    const struct batch *batch = container_of(waiter, struct batch, waiter);
    struct request *hopeless = NULL;
    for (int i = 0; i < batch->count; i++) {
        struct request *request = active(batch->handles[i]);
        if (request && (request->complete || !request->class->diagnose || !request->class->diagnose(request)))
            return;
        hopeless = hopeless ? hopeless : request;
    }
    if (hopeless)
        request_abandon_if_hopeless(hopeless);
}

static int await_any(enum completion_mode mode, int count, const MPI_Request *handles)
{
    struct batch batch = {.waiter.stalled = diagnose_any, .count = count, .handles = handles};
    int found = find_ready(&batch);
    /* A message that has arrived counts before a failure that interrupts. */
    if (found == NONE_READY ? mode != COMPLETION_WAIT : found >= 0 && !active(handles[found])->complete) {
        progress_poll(library_progress);
        found = find_ready(&batch);
    }
    while (found == NONE_READY && mode == COMPLETION_WAIT) {
        progress_wait(library_progress, &batch.waiter);
        found = find_ready(&batch);
    }
    progress_flush(library_progress);
    if (found == NONE_READY)
        wait_yield_after_test(library_progress);
    return found;
}

int completion_any(enum completion_mode mode, int count, const MPI_Request *handles, int *index, int *done,
                   MPI_Status *status)
{
    int found = await_any(mode, count, handles);
    *index = found < 0 ? MPI_UNDEFINED : found;
    if (mode != COMPLETION_WAIT)
        *done = found == NONE_ACTIVE || (found >= 0 && active(handles[found])->complete);
    if (found == NONE_ACTIVE)
        set_empty(status);
    return found < 0 ? MPI_SUCCESS : report(mode, &handles[found], status, true);
}

int completion_one(enum completion_mode mode, const MPI_Request *handle, int *done, MPI_Status *status)
{
    int index;
    return completion_any(mode, 1, handle, &index, done, status);
}

/* The first error of a call that reports several requests. */
struct first_error {
    int code;
    char explanation[MPI_MAX_ERROR_STRING];
};

static COLD void note_error(struct first_error *first, int error, int index, MPI_Status *statuses, int place)
{
    first->code = error;
    snprintf(first->explanation, sizeof first->explanation, "request %d: %s", index,
             error_detail_take(error));
    /* The field is set only in a call that fails. */
    for (int i = 0; statuses != MPI_STATUSES_IGNORE && i < place; i++)
        statuses[i].MPI_ERROR = MPI_SUCCESS;
}

static inline void report_into(enum completion_mode mode, const MPI_Request *handles, int index,
                               MPI_Status *statuses, int place, struct first_error *first)
{
    MPI_Status *status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[place];
    int error = report(mode, &handles[index], status, !first->code);
    if (unlikely(error) && !first->code)
        note_error(first, error, index, statuses, place);
    if (unlikely(first->code) && status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = error;
}

static int conclude(const struct first_error *first)
{
    if (likely(!first->code))
        return MPI_SUCCESS;
    errhandler_return_in_status();
    return error_detail(first->code, "%s", first->explanation);
}

static bool is_ready(struct request *request)
{
    return request && (request->complete || interruption(request));
}

int completion_some(enum completion_mode mode, int count, const MPI_Request *handles, int *done_count,
                    int *indices, MPI_Status *statuses)
{
    /* Without this, requests that are always ready could starve the others. */
    progress_poll(library_progress);
    *done_count = await_any(mode, count, handles) == NONE_ACTIVE ? MPI_UNDEFINED : 0;
    struct first_error first;
    first.code = MPI_SUCCESS;
    for (int i = 0; i < count; i++) {
        if (!is_ready(active(handles[i])))
            continue;
        indices[*done_count] = i;
        report_into(mode, handles, i, statuses, (*done_count)++, &first);
    }
    return conclude(&first);
}

static inline bool all_are_complete(struct batch *batch)
{
    for (; batch->first_open < batch->count; batch->first_open++) {
        struct request *request = active(batch->handles[batch->first_open]);
        if (request && !request->complete)
            return false;
    }
    return true;
}

/* The program has to hear of a loss at once: the other requests may complete only after it has revoked. */
static bool has_met_loss(const struct batch *batch)
{
    for (int i = 0; i < batch->count; i++) {
        struct request *request = active(batch->handles[i]);
        int error = !request ? MPI_SUCCESS : request->complete ? request->error : interruption(request);
        if (error == MPIX_ERR_PROC_FAILED || error == MPIX_ERR_PROC_FAILED_PENDING ||
            error == MPI_ERR_PROC_ABORTED || error == MPIX_ERR_REVOKED || (error && request->diagnosed))
            return true;
    }
    return false;
}

static void diagnose_all(struct waiter *waiter)
{
    struct batch *batch = container_of(waiter, struct batch, waiter);
    if (!all_are_complete(batch))
        request_abandon_if_hopeless(active(batch->handles[batch->first_open]));
}

/* Whether there is something to report. */
static bool await_all(enum completion_mode mode, struct batch *batch)
{
    uint64_t troubles_seen = 0;
    if (mode != COMPLETION_WAIT && !all_are_complete(batch))
        progress_poll(library_progress);
    while (!all_are_complete(batch)) {
        if (unlikely(troubles_seen != library_progress->failed_requests + library_engine->ended_count)) {
            progress_poll(library_progress);
            troubles_seen = library_progress->failed_requests + library_engine->ended_count;
            if (has_met_loss(batch))
                return true;
        } else if (mode == COMPLETION_WAIT) {
            progress_wait(library_progress, &batch->waiter);
        } else {
            wait_yield_after_test(library_progress);
            return false;
        }
    }
    return true;
}

int completion_all(enum completion_mode mode, int count, const MPI_Request *handles, int *done,
                   MPI_Status *statuses)
{
    struct batch batch = {.waiter.stalled = diagnose_all, .count = count, .handles = handles};
    bool reportable = await_all(mode, &batch);
    bool complete = all_are_complete(&batch);
    progress_flush(library_progress);
    if (mode != COMPLETION_WAIT)
        *done = reportable && complete;
    if (!reportable)
        return MPI_SUCCESS;
    struct first_error first;
    first.code = MPI_SUCCESS;
    for (int i = 0; i < count; i++) {
        if (is_ready(active(handles[i])))
            report_into(mode, handles, i, statuses, i, &first);
        else if (!active(handles[i]) && statuses != MPI_STATUSES_IGNORE)
            set_empty(&statuses[i]);
    }
    for (int i = 0; unlikely(!complete) && statuses != MPI_STATUSES_IGNORE && i < count; i++)
        if (active(handles[i]) && !is_ready(active(handles[i])))
            statuses[i].MPI_ERROR = MPI_ERR_PENDING;
    return conclude(&first);
}

static int refuse(struct request *request, const char *reason)
{
    error_object_set(request->parent);
    return error_detail(MPI_ERR_REQUEST, "request %s", reason);
}

int completion_start(int count, const MPI_Request *handles)
{
    for (int i = 0; i < count; i++) {
        struct request *request = (struct request *)handles[i];
        if (handles[i] == MPI_REQUEST_NULL)
            return error_detail(MPI_ERR_REQUEST, "request is MPI_REQUEST_NULL");
        if (!request->class->start || request->active)
            return refuse(request, request->class->start ? "is active already" : "is not persistent");
        request_restart(request);
        int error = request->class->start(request);
        if (error) {
            request->active = false;
            error_object_set(request->parent);
            return error;
        }
    }
    return MPI_SUCCESS;
}

int completion_cancel(struct request *request)
{
    if (!request->active || !request->class->cancel)
        return refuse(request, request->active ? "is of a kind that cannot be cancelled" : "is not active");
    return request->class->cancel(request);
}

int completion_free(struct request *request)
{
    if (request->active && !request->complete) {
        request->orphaned = true;
        return MPI_SUCCESS;
    }
    return release(request);
}
