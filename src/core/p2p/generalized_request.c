#include "core/p2p/generalized_request.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/progress/wait_description.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <stdlib.h>

struct generalized_request {
    struct request request;
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *release;
    MPI_Grequest_cancel_function *cancel;
    void *state;
};

static int explain(int code, const char *callback)
{
    return code ? error_detail(code, "the request's %s function returned %d", callback, code) : MPI_SUCCESS;
}

static int collect(struct request *request)
{
    struct generalized_request *generalized = (struct generalized_request *)request;
    MPI_Status status = {0};
    request_fill_status(request, &status);
    struct global_lock_saved_state pause = global_lock_suspend();
    int code = generalized->query(generalized->state, &status);
    global_lock_resume(pause);
    request->source = status.MPI_SOURCE;
    request->tag = status.MPI_TAG;
    request->bytes = status_bytes(&status);
    request->cancelled = status_cancelled(&status);
    return explain(code, "query");
}

static int cancel(struct request *request)
{
    /* A copy, since another thread may change the request while the lock is released. */
    struct generalized_request generalized = *(struct generalized_request *)request;
    struct global_lock_saved_state pause = global_lock_suspend();
    int code = generalized.cancel(generalized.state, generalized.request.complete);
    global_lock_resume(pause);
    return explain(code, "cancel");
}

int generalized_release(struct request *request)
{
    struct generalized_request *generalized = (struct generalized_request *)request;
    struct global_lock_saved_state pause = global_lock_suspend();
    int code = generalized->release(generalized->state);
    global_lock_resume(pause);
    object_destroy(&request->object);
    free(generalized);
    return explain(code, "free");
}

static void release(struct request *request)
{
    generalized_release(request);
}

/* Only MPI_Grequest_complete completes it. */
static void describe(UNUSED struct request *request, struct wait_description *description)
{
    wait_description_add(description, (struct wait_node){.kind = WAIT_OWN_THREAD});
}

const struct request_class generalized_class = {
    .release = release, .cancel = cancel, .collect = collect, .describe = describe};

int generalized_start(MPI_Grequest_query_function *query, MPI_Grequest_free_function *release_function,
                      MPI_Grequest_cancel_function *cancel_function, void *state, struct request **request)
{
    struct generalized_request *generalized = memory_allocate(sizeof *generalized);
    *generalized = (struct generalized_request){
        .query = query, .release = release_function, .cancel = cancel_function, .state = state};
    request_create(&generalized->request, &generalized_class, NULL);
    *request = &generalized->request;
    return MPI_SUCCESS;
}

int generalized_complete(struct request *request)
{
    if (request->class != &generalized_class || request->complete)
        return error_detail(MPI_ERR_REQUEST, "request is not an incomplete generalized request");
    bool orphaned = request->orphaned;
    request->orphaned = false;
    request_complete(library_progress, request, MPI_SUCCESS);
    return orphaned ? generalized_release(request) : MPI_SUCCESS;
}
