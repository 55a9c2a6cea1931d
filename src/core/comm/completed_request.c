#include "core/comm/completed_request.h"

#include "core/runtime/free_list.h"

static struct free_list completed_pool;

static void release_completed(struct request *request)
{
    object_destroy(&request->object);
    free_list_put(&completed_pool, request);
}

static int cancel_completed(UNUSED struct request *request)
{
    return MPI_SUCCESS; /* too late, which is no error */
}

struct request *request_create_completed(struct object *parent, int error, MPI_Count bytes)
{
    static const struct request_class class = {.release = release_completed, .cancel = cancel_completed};
    struct request *request = free_list_take(&completed_pool, sizeof *request);
    request_create(request, &class, parent);
    request->complete = true;
    request->error = error;
    request->bytes = bytes;
    return request;
}
