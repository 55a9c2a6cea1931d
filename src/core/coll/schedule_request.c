#include "core/coll/schedule_request.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/tracepoint.h"
#include "core/engine/library_engine.h"
#include "core/op/op.h"
#include "core/progress/progress.h"
#include "core/progress/progress_thread.h"

struct replay {
    struct request request;
    struct work_item work;
    struct timer retry;
    size_t next_step;
    bool advancing;
    struct schedule schedule;
};

static struct replay *schedule_request_of(struct request *request)
{
    return container_of(request, struct replay, request);
}

static void advance(struct replay *replay)
{
    struct schedule *schedule = &replay->schedule;
    /* A user's operation is left for one of the application's threads. */
    if (schedule->op && schedule->op->code == OP_USER && progress_thread_is_current()) {
        progress_start_timer(library_progress, &replay->retry, MILLISECOND);
        return;
    }
    replay->advancing = true;
    for (; replay->next_step < schedule->step_count; replay->next_step++) {
        const struct step *step = &schedule->steps[replay->next_step];
        if (step->kind == STEP_WAIT && schedule->pending)
            break;
        schedule_take(schedule, step);
    }
    replay->advancing = false;
    if (schedule->pending)
        return;
    schedule_clear_hops(schedule);
    request_complete(library_progress, &replay->request, schedule->error);
}

static void run_work_item(struct work_item *work)
{
    advance(container_of(work, struct replay, work));
}

static void retry(struct timer *timer)
{
    advance(container_of(timer, struct replay, retry));
}

static void hops_complete(struct schedule *schedule)
{
    struct replay *replay = container_of(schedule, struct replay, schedule);
    if (!replay->advancing)
        progress_defer(library_progress, &replay->work);
}

static int start(struct request *request)
{
    struct replay *replay = schedule_request_of(request);
    struct schedule *schedule = &replay->schedule;
    replay->next_step = 0;
    schedule->halted = false;
    schedule->culprit = NULL;
    schedule->error = schedule->comm->collective->error;
    /* A member without its scratch memory still takes its steps, for the others wait for its messages. */
    if (!schedule->error && schedule->lacking)
        schedule->error = MPI_ERR_NO_MEM;
    advance(replay);
    return MPI_SUCCESS;
}

static int collect(struct request *request)
{
    return schedule_explain(&schedule_request_of(request)->schedule);
}

static int diagnose(struct request *request)
{
    int error = MPI_SUCCESS;
    for (struct schedule_transfer *hop = schedule_request_of(request)->schedule.hops; hop && !error;
         hop = hop->next)
        error = transfer_diagnose(&hop->transfer.request);
    return error;
}

static void abandon(struct request *request, int error)
{
    struct schedule *schedule = &schedule_request_of(request)->schedule;
    schedule->error = error;
    schedule->halted = true;
    schedule_abandon_transfers(schedule);
}

static void describe(struct request *request, struct wait_description *description)
{
    schedule_describe(&schedule_request_of(request)->schedule, description);
}

static void for_each_datatype(struct schedule *schedule, void (*visit)(struct datatype *))
{
    for (size_t i = 0; i < schedule->step_count; i++) {
        const struct step *step = &schedule->steps[i];
        if (step->buffer.datatype)
            visit(step->buffer.datatype);
        if (step->from.datatype)
            visit(step->from.datatype);
    }
}

static void release(struct request *request)
{
    struct replay *replay = schedule_request_of(request);
    struct schedule *schedule = &replay->schedule;
    for_each_datatype(schedule, datatype_release);
    if (schedule->op)
        op_release((struct op *)schedule->op);
    comm_release(schedule->comm);
    schedule_free_scratch(schedule);
    free(schedule->steps);
    object_destroy(&request->object);
    free(replay);
}

struct schedule *schedule_request_allocate(void)
{
    struct replay *replay = memory_allocate(sizeof *replay);
    replay->work = (struct work_item){.run = run_work_item};
    replay->retry = (struct timer){.expire = retry};
    return &replay->schedule;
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
    struct replay *replay = container_of(schedule, struct replay, schedule);
    request_create(&replay->request, form->mode == COLL_PERSISTENT ? &persistent : &nonblocking,
                   &comm_retain(schedule->comm)->object);
    schedule->hops_complete = hops_complete;
    for_each_datatype(schedule, datatype_retain);
    if (schedule->op)
        op_retain((struct op *)schedule->op);
    *form->request = &replay->request;
    return form->mode == COLL_PERSISTENT ? MPI_SUCCESS : start(&replay->request);
}
