#include "launcher/policy/replacement.h"

#include "launcher/common/text.h"
#include "launcher/policy/rank_lineage.h"
#include "launcher/policy/spare_hosts.h"
#include "launcher/policy/spawn.h"
#include "launcher/policy/world_launch.h"

#include <string.h>

/* NULL if the job does not know the rank that the request names in this place. */
static const struct rank *find_replaced(const struct job *job, const char *payload, size_t index)
{
    struct process_id id;
    memcpy(&id, payload + sizeof(struct link_replace) + index * sizeof id, sizeof id);
    return job_find_rank(job, id);
}

static void assign_variable(struct app_context *application, char *assignment)
{
    string_list_assign(&application->environment, assignment);
    free(assignment);
}

static void add_application(const struct job *job, const struct rank *replaced, const char *port,
                            struct launch_plan *plan)
{
    const struct world *world = replaced->world;
    const struct launch_plan *original = world->number == 0 ? job->setup.plan : &world->plan;
    size_t appnum = launch_plan_find_application(original, (uint32_t)replaced->id.rank);
    struct app_context *application = launch_plan_add_copy(plan, &original->applications[appnum]);
    application->count = 1;
    rank_lineage_mark_replacement(application, replaced);
    assign_variable(application, text_format(LINK_PARENT_VARIABLE "=%s", port));
    /* The application of a replacement has the original number in this variable already. */
    if (!world->is_replacement)
        assign_variable(application, text_format(LINK_REPLACEMENT_VARIABLE "=%zu", appnum));
}

/* There is a host for each, since the parent's is not lost. Those that stay are counted first, so that the
 * others find the hosts that are least full. */
static uint32_t *place_replacements(struct job *job, const char *payload, size_t count)
{
    uint32_t *placement = memory_zeroed(count, sizeof *placement);
    for (int is_lost = 0; is_lost <= 1; is_lost++) {
        for (size_t i = 0; i < count; i++) {
            struct host *former = find_replaced(job, payload, i)->host;
            if ((former->state == HOST_LOST) == is_lost)
                placement[i] = spare_hosts_place_rank(job, former)->index;
        }
    }
    return placement;
}

static void note_replacement(struct job *job, struct rank *rank, const struct rank *replaced)
{
    if (replaced->world->is_replacement)
        rank->original = replaced->original;
    else
        rank->original = (struct rank_number){replaced->world->number, (uint32_t)replaced->id.rank};
    job_log(job, (struct job_event){.kind = JOB_EVENT_REPLACE, .rank = rank, .replaced = replaced});
}

void replacement_on_request(struct job *job, const struct rank *parent, int number, const char *payload,
                            size_t bytes)
{
    if (!spawn_admit(job, parent, number))
        return;
    struct link_replace request;
    memcpy(&request, payload, sizeof request);
    request.port[sizeof request.port - 1] = '\0';
    size_t count = (bytes - sizeof request) / sizeof(struct process_id);
    for (size_t i = 0; i < count; i++) {
        if (!find_replaced(job, payload, i)) {
            spawn_refuse(job, parent, number, "a process that has terminated is of another job");
            return;
        }
    }
    struct launch_plan plan = {0};
    for (size_t i = 0; i < count; i++)
        add_application(job, find_replaced(job, payload, i), request.port, &plan);
    uint32_t *placement = place_replacements(job, payload, count);
    struct world *world = world_launch_on(job, &plan, placement);
    free(placement);
    spawn_begin(job, world, parent, number, &plan);
    world->is_replacement = true;
    for (size_t i = 0; i < count; i++)
        note_replacement(job, &world->ranks[i], find_replaced(job, payload, i));
}

void replacement_on_discard(struct job *job, const struct rank *sender, uint64_t world_id)
{
    struct world *world = job_find_world(job, world_id);
    if (!world || !world->is_replacement || world->state == WORLD_SPAWN_FAILED)
        return;
    if (sender->world == world || process_id_equal(sender->id, world->parent))
        spawn_kill_world(job, world);
}
