#include "launcher/policy/rank_lineage.h"

void rank_lineage_mark_spawn(const struct job *job, struct launch_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        string_list_assign_format(&plan->applications[i].environment, LINEAGE_VARIABLE "=%u",
                                  job->spawned_world_count + 1);
}

void rank_lineage_mark_replacement(struct app_context *application, const struct rank *replaced)
{
    struct lineage lineage = rank_lineage(replaced);
    string_list_assign_format(&application->environment, LINEAGE_VARIABLE "=%u %u %u", lineage.spawn,
                              lineage.rank, lineage.generation + 1);
}

struct lineage rank_lineage(const struct rank *rank)
{
    const struct launch_plan *plan = &rank->world->plan;
    uint32_t number = (uint32_t)rank->id.rank;
    if (!plan->count)
        return lineage_parse(NULL, number);
    const struct app_context *application = &plan->applications[launch_plan_find_application(plan, number)];
    return lineage_parse(string_list_value(&application->environment, LINEAGE_VARIABLE), number);
}
