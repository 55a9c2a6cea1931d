#include "core/io/background_access.h"

#include "base/memory.h"
#include "base/settings.h"
#include "core/datatype/pack.h"
#include "core/engine/library_engine.h"
#include "core/io/file_thread.h"
#include "core/progress/wait.h"

#include <stdlib.h>
#include <utlist.h>

/* A scattered byte costs about as much as this many contiguous ones. */
enum { SCATTERED_COST = 16 };

struct background_access {
    struct request request;
    struct file_job job;
    struct file *file; /* NULL once it is closed */
    char *path;        /* for the explanation; set only after an error */
    bool is_collected;
    struct independent_access access;
    char *converted;
    struct buffer buffer;
    struct background_access *prev, *next;
};

static struct background_access *access_of(struct request *request)
{
    return container_of(request, struct background_access, request);
}

/* The locks of atomic mode, and a representation's conversion function, need the application's thread. */
bool background_access_suits(const struct file *file, bool writes, MPI_Offset length)
{
    if (!length || file->is_atomic || (!writes && file->view.representation))
        return false;
    MPI_Offset short_limit =
        settings.file_background_threshold / (file->view.layout->dense ? 1 : SCATTERED_COST);
    return !file->is_local || length >= short_limit || file->accesses_under_way;
}

static void perform(struct file_job *job)
{
    struct background_access *self = container_of(job, struct background_access, job);
    independent_perform(self->file, &self->access);
    if (self->converted && !self->access.writes && !self->access.number)
        datatype_unpack(self->buffer.datatype, self->buffer.address, 0, self->converted,
                        (size_t)self->access.length);
    free(self->converted);
}

static void complete(struct work_item *work)
{
    struct background_access *self = container_of(work, struct background_access, job.completion);
    datatype_release(self->buffer.datatype);
    self->file->accesses_under_way--;
    if (self->access.number)
        self->path = memory_copy_string(self->file->path);
    if (self->access.number || !self->access.writes)
        self->request.bytes = self->access.number ? 0 : self->access.length;
    request_complete(library_progress, &self->request,
                     self->access.number ? file_error_class(self->access.number) : MPI_SUCCESS);
}

static int collect(struct request *request)
{
    access_of(request)->is_collected = true;
    return independent_explain(access_of(request)->path, &access_of(request)->access);
}

static int cancel(UNUSED struct request *request)
{
    return MPI_SUCCESS; /* it is not cancelled, which is no error */
}

static void describe_own_thread(UNUSED void *subject, struct wait_description *description)
{
    wait_description_add(description, (struct wait_node){.kind = WAIT_OWN_THREAD});
}

static void describe(struct request *request, struct wait_description *description)
{
    describe_own_thread(request, description);
}

static void release(struct request *request)
{
    struct background_access *self = access_of(request);
    if (self->file && !self->is_collected && !self->file->unreported_number)
        self->file->unreported_number = self->access.number;
    if (self->file)
        DL_DELETE(self->file->requests, self);
    object_destroy(&request->object);
    free(self->path);
    free(self);
}

// NOLINTNEXTLINE(readability-non-const-parameter): `converted` is written and freed later
struct request *background_access_start(struct file *file, const struct independent_access *access,
                                        char *converted, struct buffer buffer, MPI_Count bytes)
{
    static const struct request_class class = {
        .release = release, .cancel = cancel, .collect = collect, .describe = describe};
    struct background_access *self = memory_allocate(sizeof *self);
    *self = (struct background_access){.job = {.perform = perform, .completion.run = complete},
                                       .file = file,
                                       .access = *access,
                                       .converted = converted,
                                       .buffer = buffer};
    request_create(&self->request, &class, &file->object);
    self->request.bytes = bytes;
    datatype_retain(buffer.datatype);
    DL_APPEND(file->requests, self);
    file->accesses_under_way++;
    if (!file_thread_add(&self->job)) {
        perform(&self->job);
        complete(&self->job.completion);
    }
    return &self->request;
}

static bool has_none_under_way(void *file)
{
    return !((struct file *)file)->accesses_under_way;
}

void background_access_await(struct file *file)
{
    static const struct wait_class class = {.is_over = has_none_under_way, .describe = describe_own_thread};
    wait_until(library_progress, &class, file);
}

void background_access_detach(struct file *file)
{
    for (struct background_access *each = file->requests; each; each = each->next) {
        each->file = NULL;
        each->request.parent = NULL;
    }
}
