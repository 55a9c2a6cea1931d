#include "core/io/background_collective.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/io/background_access.h"
#include "core/io/collective_write.h"
#include "core/io/file_thread.h"
#include "core/progress/progress_thread.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <sys/param.h>
#include <utlist.h>

struct background_collective {
    struct request request;
    struct file_job job; /* its completion follows a step of either kind */
    struct file *file;   /* NULL once it is closed */
    struct write_steps *steps;
    struct request *collective; /* of the step that is under way, or NULL */
    bool is_collected;
    bool is_abandoned;         /* by background_collective_finish_alone */
    struct request *own_write; /* of the data that were withdrawn, or NULL */
    int interruption; /* the error of a collective, if aggregators may still be writing this rank's data */
    int refusal;      /* that of an earlier write, for which this one has dropped its data */
    struct independent_access access;
    char *converted;
    struct buffer buffer;
    struct background_collective *prev, *next;
};

/* Of all files, oldest first, until their requests are released. */
static struct background_collective *writes;

static struct background_collective *write_of(struct request *request)
{
    return container_of(request, struct background_collective, request);
}

static bool takes_steps(const struct background_collective *self)
{
    return !self->is_abandoned && write_steps_next_kind(self->steps) != WRITE_STEP_NONE;
}

/* The one whose turn it is, or NULL. */
static struct background_collective *current_write(const struct file *file)
{
    struct background_collective *each = writes;
    while (each && !(each->file == file && takes_steps(each)))
        each = each->next;
    return each;
}

/* If the steps never began, the outcome is that of this rank's own write. */
static bool steps_count(const struct background_collective *self)
{
    return !self->is_abandoned && write_steps_have_begun(self->steps);
}

static int explain_refusal(int error)
{
    return error_detail(error, "an earlier collective write of these bytes has failed, and other ranks may "
                               "still be writing its data");
}

static int explain_steps(const struct background_collective *self)
{
    if (self->refusal)
        return explain_refusal(self->refusal);
    return steps_count(self) ? write_steps_explain(self->steps) : MPI_SUCCESS;
}

static int collect(struct request *request)
{
    struct background_collective *self = write_of(request);
    self->is_collected = true;
    if (self->own_write && self->own_write->error)
        return request_collect(self->own_write);
    return explain_steps(self);
}

static void complete_if_done(struct background_collective *self)
{
    if (takes_steps(self) || (self->own_write && !self->own_write->complete))
        return;
    free(self->converted);
    datatype_release(self->buffer.datatype);
    int error = self->own_write ? self->own_write->error : MPI_SUCCESS;
    if (!error)
        error = explain_steps(self);
    if (error)
        self->request.bytes = 0;
    request_complete(library_progress, &self->request, error);
}

static void on_own_write_complete(struct request *own_write)
{
    struct background_collective *self;
    LL_SEARCH_SCALAR(writes, self, own_write, own_write);
    complete_if_done(self);
}

static void withdraw(struct background_collective *self)
{
    write_steps_drop_data(self->steps);
    self->own_write = background_access_start(self->file, &self->access, NULL, self->buffer, 0);
    self->own_write->on_complete = on_own_write_complete;
}

static bool has_kept_data(const struct background_collective *self)
{
    return self->access.length && !self->own_write && !self->refusal;
}

static bool has_data(const struct background_collective *self)
{
    return takes_steps(self) && has_kept_data(self);
}

static bool overlaps(const struct background_collective *self, const struct file *file, MPI_Offset start,
                     MPI_Offset end)
{
    return self->file == file &&
           MAX(start, self->access.position) < MIN(end, self->access.position + self->access.length);
}

/* The interruption of a write of these positions that the user has not learned of, or 0. */
static int find_interruption(const struct file *file, MPI_Offset start, MPI_Offset end)
{
    for (const struct background_collective *each = writes; each; each = each->next)
        if (each->interruption && !each->is_collected && overlaps(each, file, start, end))
            return each->interruption;
    return MPI_SUCCESS;
}

static void refuse_if_overwritable(struct background_collective *self)
{
    const struct independent_access *access = &self->access;
    self->refusal = find_interruption(self->file, access->position, access->position + access->length);
    if (self->refusal)
        write_steps_drop_data(self->steps);
}

static void advance(struct background_collective *self, int error)
{
    write_steps_advance(self->steps, error);
    if (!error || !write_steps_have_begun(self->steps) || !has_kept_data(self))
        return;
    self->interruption = error;
    for (struct background_collective *later = self->next; later; later = later->next)
        if (later->file == self->file && has_data(later))
            refuse_if_overwritable(later);
}

static void stop_counting(struct background_collective *self)
{
    self->file->collectives_under_way--;
    progress_thread_release(library_progress);
    progress_notify(library_progress);
}

static void on_collective_complete(struct request *collective)
{
    struct background_collective *self;
    LL_SEARCH_SCALAR(writes, self, collective, collective);
    progress_defer(library_progress, &self->job.completion);
}

static void take_local_step(struct file_job *job)
{
    write_steps_take_local(container_of(job, struct background_collective, job)->steps);
}

/* False if the step has ended already, and is then to be followed by the next. */
static bool start_step(struct background_collective *self)
{
    int error = MPI_SUCCESS;
    if (write_steps_next_kind(self->steps) == WRITE_STEP_LOCAL) {
        if (file_thread_add(&self->job))
            return true;
        take_local_step(&self->job);
    } else {
        struct coll_form form = {.mode = COLL_NONBLOCKING, .request = &self->collective};
        error = write_steps_take_collective(self->steps, &form);
    }
    if (!self->collective) {
        advance(self, error);
        return false;
    }
    if (self->collective->complete)
        progress_defer(library_progress, &self->job.completion);
    else
        self->collective->on_complete = on_collective_complete;
    return true;
}

/* Goes on with this write, and with the file's next ones, until a step is under way. */
static void take_steps(struct background_collective *self)
{
    while (self) {
        while (takes_steps(self))
            if (start_step(self))
                return;
        /* A member has terminated, or the file is revoked, and no aggregator has got the data. */
        if (!write_steps_have_begun(self->steps) && has_kept_data(self))
            withdraw(self);
        struct file *file = self->file;
        stop_counting(self);
        complete_if_done(self);
        self = current_write(file);
    }
}

static void end_step(struct work_item *work)
{
    struct background_collective *self = container_of(work, struct background_collective, job.completion);
    if (self->is_abandoned)
        return;
    advance(self, self->collective ? request_collect(self->collective) : MPI_SUCCESS);
    if (self->collective)
        self->collective->class->release(self->collective);
    self->collective = NULL;
    take_steps(self);
}

static void describe_file(void *file, struct wait_description *description)
{
    const struct background_collective *current = current_write(file);
    if (current && current->collective && !current->collective->complete)
        request_describe(current->collective, description);
    else
        wait_description_add(description, (struct wait_node){.kind = WAIT_OWN_THREAD});
}

static void describe(struct request *request, struct wait_description *description)
{
    if (takes_steps(write_of(request)))
        describe_file(write_of(request)->file, description);
    else
        request_describe(write_of(request)->own_write, description);
}

static void abandon_if_hopeless(void *file)
{
    const struct background_collective *current = current_write(file);
    if (current && current->collective && !current->collective->complete)
        request_abandon_if_hopeless(current->collective);
}

/* The error of a hopeless step ends the write as any other does. */
static int diagnose(struct request *request)
{
    abandon_if_hopeless(write_of(request)->file);
    return MPI_SUCCESS;
}

static int cancel(UNUSED struct request *request)
{
    return MPI_SUCCESS; /* it is not cancelled, which is no error */
}

static void release(struct request *request)
{
    struct background_collective *self = write_of(request);
    if (self->own_write)
        self->own_write->class->release(self->own_write);
    self->own_write = NULL;
    bool has_error_to_keep =
        (steps_count(self) || self->refusal) && self->access.length && !self->is_collected;
    if (has_error_to_keep && self->file && !self->file->unreported_number)
        self->file->unreported_number = self->refusal ? EIO : write_steps_error_number(self->steps);
    object_destroy(&request->object);
    if (self->is_abandoned)
        return; /* a step may still refer to it */
    DL_DELETE(writes, self);
    write_steps_destroy(self->steps);
    free(self);
}

// NOLINTNEXTLINE(readability-non-const-parameter): `converted` is freed later
struct request *background_collective_start(struct file *file, const struct independent_access *access,
                                            char *converted, struct buffer buffer, MPI_Count bytes)
{
    static const struct request_class class = {
        .release = release, .cancel = cancel, .collect = collect, .diagnose = diagnose, .describe = describe};
    struct background_collective *self = memory_allocate(sizeof *self);
    *self = (struct background_collective){
        .job = {.perform = take_local_step, .completion.run = end_step},
        .file = file,
        .steps = write_steps_create(file, access->position, access->bytes, access->length),
        .access = *access,
        .converted = converted,
        .buffer = buffer};
    request_create(&self->request, &class, &file->object);
    self->request.bytes = bytes;
    datatype_retain(buffer.datatype);
    refuse_if_overwritable(self);
    DL_APPEND(writes, self);
    progress_thread_hold(library_progress);
    if (file->collectives_under_way++ == 0)
        take_steps(self);
    return &self->request;
}

void background_collective_skip(struct file *file)
{
    struct request *request =
        background_collective_start(file, &(struct independent_access){.writes = true}, NULL,
                                    (struct buffer){.datatype = datatype_predefined(MPI_BYTE)}, 0);
    request->orphaned = true;
    if (request->complete)
        release(request);
}

/* If so, this rank's data may be on their way to the aggregators. Their steps need no call of the others. */
static bool has_begun_with_data(const struct file *file)
{
    const struct background_collective *current = current_write(file);
    return current && has_data(current) && write_steps_have_begun(current->steps);
}

static bool may_withdraw(void *file)
{
    return !has_begun_with_data(file);
}

void background_collective_precede(struct file *file, MPI_Offset start, MPI_Offset end)
{
    static const struct wait_class class = {
        .is_over = may_withdraw, .describe = describe_file, .stalled = abandon_if_hopeless};
    if (likely(!file->collectives_under_way))
        return;
    bool depends = false;
    for (const struct background_collective *each = writes; each; each = each->next)
        depends |= has_data(each) && overlaps(each, file, start, end);
    if (!depends)
        return;
    /* All go, in their order, since they may overlap each other. */
    wait_until(library_progress, &class, file);
    for (struct background_collective *each = writes; each; each = each->next)
        if (each->file == file && has_data(each))
            withdraw(each);
}

int background_collective_check_write(const struct file *file, MPI_Offset start, MPI_Offset end)
{
    int error = find_interruption(file, start, end);
    return error ? explain_refusal(error) : MPI_SUCCESS;
}

static bool has_none_under_way(void *file)
{
    return !((struct file *)file)->collectives_under_way;
}

void background_collective_await(struct file *file)
{
    static const struct wait_class class = {
        .is_over = has_none_under_way, .describe = describe_file, .stalled = abandon_if_hopeless};
    wait_until(library_progress, &class, file);
    background_access_await(file);
}

void background_collective_detach(struct file *file)
{
    for (struct background_collective *each = writes; each; each = each->next) {
        if (each->file == file) {
            each->file = NULL;
            each->request.parent = NULL;
        }
    }
}

void background_collective_finish_alone(void)
{
    file_thread_await_idle(); /* it may be packing */
    struct background_collective *each, *next;
    DL_FOREACH_SAFE (writes, each, next) {
        if (!takes_steps(each))
            continue;
        if (has_data(each))
            withdraw(each);
        each->is_abandoned = true;
        stop_counting(each);
        complete_if_done(each);
    }
    file_thread_await_idle();
}
