#include "core/coll/schedule_request.h"

#include "base/clock.h"
#include "core/coll/scratch_memory.h"
#include "core/coll/slot_steps.h"
#include "core/engine/library_engine.h"
#include "core/op/op.h"
#include "core/progress/progress.h"
#include "core/progress/progress_thread.h"
#include "core/runtime/free_list.h"

/* How soon a schedule that the progress thread may not run is tried again. */
#define USER_OP_RETRY_DELAY (1 * MILLISECOND)

struct schedule_request {
    struct request request;
    struct work_item work;
    struct timer retry;
    size_t next_step;
    bool advancing;
    struct schedule schedule;
};

static struct free_list request_pool;

static struct schedule_request *schedule_request_of(struct request *request)
{
    return container_of(request, struct schedule_request, request);
}

/* Executes steps until one has to wait, or the request is complete. */
static void advance(struct schedule_request *owner)
{
    struct schedule *schedule = &owner->schedule;
    /* A user's operation is left for one of the application's threads. */
    if (schedule->op && schedule->op->code == OP_USER && progress_thread_is_current()) {
        progress_start_timer(library_progress, &owner->retry, USER_OP_RETRY_DELAY);
        return;
    }
    progress_stop_timer(library_progress, &owner->retry);
    owner->advancing = true;
    for (; owner->next_step < schedule->step_count; owner->next_step++) {
        const struct schedule_step *step = &schedule->steps[owner->next_step];
        bool is_wait = step->kind == STEP_WAIT || step->kind == STEP_WAIT_FOR_RECEIVES;
        schedule->waits_for_sends = step->kind != STEP_WAIT_FOR_RECEIVES;
        if (is_wait && !schedule_wait_is_over(schedule))
            break;
        if (step->kind >= STEP_PUBLISH)
            slot_step_execute(schedule, step);
        else
            schedule_execute(schedule, step);
    }
    owner->advancing = false;
    schedule->waits_for_sends |= owner->next_step == schedule->step_count;
    if (schedule->pending)
        return;
    schedule_free_transfers(schedule);
    schedule->earlier_starts++;
    request_complete(library_progress, &owner->request, schedule->error);
}

static void run_work_item(struct work_item *work)
{
    advance(container_of(work, struct schedule_request, work));
}

static void retry(struct timer *timer)
{
    progress_defer(library_progress, &container_of(timer, struct schedule_request, retry)->work);
}

/* The next steps are deferred, since this is called from inside the engine. */
static void on_transfers_complete(struct schedule *schedule)
{
    struct schedule_request *owner = container_of(schedule, struct schedule_request, schedule);
    if (!owner->advancing)
        progress_defer(library_progress, &owner->work);
}

static int start(struct request *request)
{
    struct schedule_request *owner = schedule_request_of(request);
    struct schedule *schedule = &owner->schedule;
    owner->next_step = 0;
    schedule->abandoned = false;
    schedule->failed_peer = NULL;
    schedule->error = schedule->comm->collective->error;
    /* A member without its scratch memory still takes its steps, for the others wait for its messages. */
    if (!schedule->error && schedule->missing_bytes)
        schedule->error = MPI_ERR_NO_MEM;
    advance(owner);
    return MPI_SUCCESS;
}

static int collect(struct request *request)
{
    return schedule_explain(&schedule_request_of(request)->schedule);
}

static int diagnose(struct request *request)
{
    int error = MPI_SUCCESS;
    for (struct schedule_transfer *entry = schedule_request_of(request)->schedule.transfers; entry && !error;
         entry = entry->next)
        error = transfer_diagnose(&entry->transfer.request);
    return error;
}

static void abandon(struct request *request, int error)
{
    struct schedule *schedule = &schedule_request_of(request)->schedule;
    schedule->error = error;
    schedule->abandoned = true;
    schedule_abandon_transfers(schedule);
}

static void describe(struct request *request, struct wait_description *description)
{
    schedule_describe(&schedule_request_of(request)->schedule, description);
}

static void for_each_datatype(struct schedule *schedule, void (*visit)(struct datatype *))
{
    for (size_t i = 0; i < schedule->step_count; i++) {
        const struct schedule_step *step = &schedule->steps[i];
        if (step->buffer.datatype)
            visit(step->buffer.datatype);
        if (step->from.datatype)
            visit(step->from.datatype);
    }
}

static void release(struct request *request)
{
    struct schedule_request *owner = schedule_request_of(request);
    struct schedule *schedule = &owner->schedule;
    for_each_datatype(schedule, datatype_release);
    if (schedule->op)
        op_release((struct op *)schedule->op);
    comm_release(schedule->comm);
    scratch_free_all(schedule);
    schedule_free_steps(schedule);
    object_destroy(&request->object);
    free_list_put(&request_pool, owner);
}

struct schedule *schedule_request_allocate(void)
{
    struct schedule_request *owner = free_list_take(&request_pool, sizeof *owner);
    owner->work = (struct work_item){.run = run_work_item};
    owner->retry = (struct timer){.expire = retry};
    return &owner->schedule;
}

int schedule_request_finish(struct schedule *schedule, const struct coll_form *form)
{
    static const struct request_class nonblocking = {.release = release,
                                                     .collect = collect,
                                                     .diagnose = diagnose,
                                                     .abandon = abandon,
                                                     .describe = describe};
    static const struct request_class persistent = {.release = release,
                                                    .start = start,
                                                    .collect = collect,
                                                    .diagnose = diagnose,
                                                    .abandon = abandon,
                                                    .describe = describe};
    struct schedule_request *owner = container_of(schedule, struct schedule_request, schedule);
    request_create(&owner->request, form->mode == COLL_PERSISTENT ? &persistent : &nonblocking,
                   &comm_retain(schedule->comm)->object);
    schedule->on_transfers_complete = on_transfers_complete;
    for_each_datatype(schedule, datatype_retain);
    if (schedule->op)
        op_retain((struct op *)schedule->op);
    *form->request = &owner->request;
    return form->mode == COLL_PERSISTENT ? MPI_SUCCESS : start(&owner->request);
}
