#include "core/p2p/completion.h"

#include "core/engine/library_engine.h"
#include "core/p2p/generalized_request.h"
#include "core/p2p/p2p_request.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"

#include <stdio.h>

/* The requests of one call. */
struct request_array {
    int count;
    const MPI_Request *handles;
    int ready;              /* for any: what find_ready has found */
    int first_incomplete;   /* for all: the requests before it are complete */
    uint64_t failures_seen; /* for all: the value of count_failures when they were last searched for one */
};

/* NULL for a null handle and for an inactive request. */
static inline struct request *active(MPI_Request handle)
{
    struct request *request = (struct request *)handle;
    return handle != MPI_REQUEST_NULL && request->active ? request : NULL;
}

/* The error of a receive from MPI_ANY_SOURCE that stays pending although a possible sender has failed, or 0.
 */
static inline int interruption(struct request *request)
{
    if (unlikely(library_engine->terminated_count) && request->class->interruption)
        return request->class->interruption(request);
    return MPI_SUCCESS;
}

static void set_empty_status(MPI_Status *status)
{
    request_fill_status(&(struct request){.source = MPI_ANY_SOURCE, .tag = MPI_ANY_TAG}, status);
    if (status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = MPI_SUCCESS;
}

/* Only the release of a generalized request can fail. */
static inline int release(struct request *request)
{
    if (unlikely(request->class == &generalized_class))
        return generalized_release(request);
    request->class->release(request);
    return MPI_SUCCESS;
}

/* Reports a request that is complete or interrupted. */
static inline int report(enum completion_mode mode, const MPI_Request *handle, MPI_Status *status,
                         bool sets_error_object)
{
    struct request *request = (struct request *)*handle;
    int error = likely(request->complete) ? request_collect(request) : interruption(request);
    request_fill_status(request, status);
    if (unlikely(error) && sets_error_object)
        p2p_set_error_object(request->parent);
    if (unlikely(mode == COMPLETION_PEEK || !request->complete))
        return error;
    request->active = false;
    if (request->class->start) /* persistent */
        return error;
    *(MPI_Request *)handle = MPI_REQUEST_NULL;
    int release_error = release(request);
    return error ? error : release_error;
}

enum { NONE_READY = -1, NONE_ACTIVE = -2 };

/* The index of the first complete request; failing that, of the first that is interrupted. */
static ALWAYS_INLINE int find_ready(const struct request_array *array)
{
    int found = NONE_ACTIVE;
    for (int i = 0; i < array->count; i++) {
        struct request *request = active(array->handles[i]);
        if (request && request->complete)
            return i;
        if (request && found < 0)
            found = interruption(request) ? i : NONE_READY;
    }
    return found;
}

/* A message that has arrived counts before a failure that interrupts its receive. */
static COLD int find_ready_after_poll(const struct request_array *array)
{
    progress_poll(library_progress);
    return find_ready(array);
}

static inline bool any_is_ready(void *subject)
{
    struct request_array *array = subject;
    int found = find_ready(array);
    bool is_interrupted = found >= 0 && !((struct request *)array->handles[found])->complete;
    array->ready = unlikely(is_interrupted) ? find_ready_after_poll(array) : found;
    return array->ready != NONE_READY;
}

static bool any_is_complete(void *subject)
{
    const struct request_array *array = subject;
    int found = find_ready(array);
    return found >= 0 && ((struct request *)array->handles[found])->complete;
}

static void describe_each(const struct request_array *array, enum wait_kind kind,
                          struct wait_description *description)
{
    wait_description_begin(description, kind);
    for (int i = 0; i < array->count; i++) {
        struct request *request = active(array->handles[i]);
        if (request)
            request_describe(request, description);
    }
    wait_description_end(description);
}

static void describe_any(void *subject, struct wait_description *description)
{
    const struct request_array *array = subject;
    /* Another thread may have completed a request, and the waiter not have woken yet. It then waits for
     * nothing, which is an ALL_OF with no children. */
    for (int i = 0; i < array->count; i++) {
        const struct request *request = active(array->handles[i]);
        if (request && request->complete) {
            wait_description_begin(description, WAIT_ALL_OF);
            wait_description_end(description);
            return;
        }
    }
    describe_each(array, WAIT_ANY_OF, description);
}

/* A wait for any is hopeless only if each request is. The first then gets the error. */
static void diagnose_any(void *subject)
{
    const struct request_array *array = subject;
    struct request *first = NULL;
    for (int i = 0; i < array->count; i++) {
        struct request *request = active(array->handles[i]);
        if (!request)
            continue;
        if (request->complete || !request->class->diagnose || !request->class->diagnose(request))
            return;
        if (!first)
            first = request;
    }
    if (first)
        request_abandon_if_hopeless(first);
}

/* Returns what find_ready does. */
static int wait_or_test_any(enum completion_mode mode, int count, const MPI_Request *handles)
{
    static const struct wait_class class = {
        .is_over = any_is_ready, .describe = describe_any, .stalled = diagnose_any};
    struct request_array array = {.count = count, .handles = handles};
    if (mode == COMPLETION_WAIT) {
        wait_until(library_progress, &class, &array);
    } else if (!any_is_ready(&array)) {
        progress_poll_until(library_progress, any_is_complete, &array);
        any_is_ready(&array);
    }
    progress_flush(library_progress);
    if (array.ready == NONE_READY)
        wait_yield_after_test(library_progress);
    return array.ready;
}

int completion_any(enum completion_mode mode, int count, const MPI_Request *handles, int *index, int *done,
                   MPI_Status *status)
{
    int found = wait_or_test_any(mode, count, handles);
    *index = found < 0 ? MPI_UNDEFINED : found;
    if (mode != COMPLETION_WAIT)
        *done = found == NONE_ACTIVE || (found >= 0 && active(handles[found])->complete);
    if (found == NONE_ACTIVE)
        set_empty_status(status);
    return found < 0 ? MPI_SUCCESS : report(mode, &handles[found], status, true);
}

int completion_one(enum completion_mode mode, const MPI_Request *handle, int *done, MPI_Status *status)
{
    int index;
    return completion_any(mode, 1, handle, &index, done, status);
}

/* The first error of a call that reports several requests. */
struct first_error {
    int code; /* callers set only this: zeroing the text would slow down every call */
    char explanation[MPI_MAX_ERROR_STRING];
};

static COLD void record_first_error(struct first_error *first, int error, int index, MPI_Status *statuses,
                                    int status_index)
{
    first->code = error;
    snprintf(first->explanation, sizeof first->explanation, "request %d: %s", index,
             error_detail_take(error));
    /* The field is set only in a call that fails. */
    for (int i = 0; statuses != MPI_STATUSES_IGNORE && i < status_index; i++)
        statuses[i].MPI_ERROR = MPI_SUCCESS;
}

static inline void report_into(enum completion_mode mode, const MPI_Request *handles, int index,
                               MPI_Status *statuses, int status_index, struct first_error *first)
{
    MPI_Status *status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[status_index];
    int error = report(mode, &handles[index], status, !first->code);
    if (unlikely(error) && !first->code)
        record_first_error(first, error, index, statuses, status_index);
    if (unlikely(first->code) && status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = error;
}

static int error_of_call(const struct first_error *first)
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
    progress_poll_until(library_progress, NULL, NULL);
    *done_count = wait_or_test_any(mode, count, handles) == NONE_ACTIVE ? MPI_UNDEFINED : 0;
    struct first_error first;
    first.code = MPI_SUCCESS;
    for (int i = 0; i < count; i++) {
        if (!is_ready(active(handles[i])))
            continue;
        indices[*done_count] = i;
        report_into(mode, handles, i, statuses, *done_count, &first);
        *done_count += 1;
    }
    return error_of_call(&first);
}

/* Returns `count` if there is none from `first` on. */
static inline int find_incomplete(int count, const MPI_Request *handles, int first)
{
    for (int i = first; i < count; i++) {
        struct request *request = active(handles[i]);
        if (request && !request->complete)
            return i;
    }
    return count;
}

static inline bool all_are_complete(void *subject)
{
    struct request_array *array = subject;
    array->first_incomplete = find_incomplete(array->count, array->handles, array->first_incomplete);
    return array->first_incomplete == array->count;
}

static bool needs_recovery(struct request *request)
{
    int error = request->complete ? request->error : interruption(request);
    switch (error) {
    case MPI_SUCCESS:
        return false;
    case MPIX_ERR_PROC_FAILED:
    case MPIX_ERR_PROC_FAILED_PENDING:
    case MPI_ERR_PROC_ABORTED:
    case MPIX_ERR_REVOKED:
        return true;
    default:
        return request->diagnosed;
    }
}

static bool any_needs_recovery(const struct request_array *array)
{
    for (int i = 0; i < array->count; i++) {
        struct request *request = active(array->handles[i]);
        if (request && needs_recovery(request))
            return true;
    }
    return false;
}

/* Grows whenever a request may have come to need recovery, so that not every poll has to search them all. */
static inline uint64_t count_failures(void)
{
    return library_progress->failed_requests + library_engine->terminated_count;
}

/* All are complete, or one has met a failure. The program has to learn of that at once: the other requests
 * may complete only after it has revoked their communicator. */
static inline bool all_can_be_reported(void *subject)
{
    struct request_array *array = subject;
    while (!all_are_complete(array)) {
        if (likely(array->failures_seen == count_failures()))
            return false;
        progress_poll(library_progress); /* a message that has arrived comes first */
        array->failures_seen = count_failures();
        if (any_needs_recovery(array))
            return true;
    }
    return true;
}

static void describe_all(void *subject, struct wait_description *description)
{
    describe_each(subject, WAIT_ALL_OF, description);
}

static void diagnose_all(void *subject)
{
    struct request_array *array = subject;
    if (!all_are_complete(array))
        request_abandon_if_hopeless(active(array->handles[array->first_incomplete]));
}

/* For requests that are not all complete. Returns whether there is something to report. */
static bool wait_or_test_all(enum completion_mode mode, struct request_array *array)
{
    static const struct wait_class class = {
        .is_over = all_can_be_reported, .describe = describe_all, .stalled = diagnose_all};
    if (mode == COMPLETION_WAIT) {
        wait_until(library_progress, &class, array);
        return true;
    }
    progress_poll_until(library_progress, all_are_complete, array);
    if (all_can_be_reported(array))
        return true;
    wait_yield_after_test(library_progress);
    return false;
}

static COLD void mark_pending(int count, const MPI_Request *handles, MPI_Status *statuses)
{
    for (int i = 0; i < count; i++)
        if (active(handles[i]) && !is_ready(active(handles[i])))
            statuses[i].MPI_ERROR = MPI_ERR_PENDING;
}

int completion_all(enum completion_mode mode, int count, const MPI_Request *handles, int *done,
                   MPI_Status *statuses)
{
    /* Often all are complete already, as small sends are. */
    int first_incomplete = find_incomplete(count, handles, 0);
    bool complete = first_incomplete == count;
    bool reportable = true;
    if (!complete) {
        struct request_array array = {
            .count = count, .handles = handles, .first_incomplete = first_incomplete};
        reportable = wait_or_test_all(mode, &array);
        complete = all_are_complete(&array);
    }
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
            set_empty_status(&statuses[i]);
    }
    if (unlikely(!complete) && statuses != MPI_STATUSES_IGNORE)
        mark_pending(count, handles, statuses);
    return error_of_call(&first);
}

static int fail_misuse(struct request *request, const char *reason)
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
        if (!request->class->start)
            return fail_misuse(request, "is not persistent");
        if (request->active)
            return fail_misuse(request, "is active already");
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
    if (!request->active)
        return fail_misuse(request, "is not active");
    if (!request->class->cancel)
        return fail_misuse(request, "is of a kind that cannot be cancelled");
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
