#include "launcher/policy/verdict.h"

#include "base/memory.h"

#include <stdlib.h>

static bool takes_precedence(struct outcome later, struct outcome earlier)
{
    if (later.kind != earlier.kind)
        return later.kind > earlier.kind;
    if (later.kind != OUTCOME_QUIT)
        return false;
    if (later.world_number != earlier.world_number)
        return later.world_number < earlier.world_number;
    return later.rank < earlier.rank;
}

void verdict_note(struct verdict *verdict, struct outcome outcome, const char *line)
{
    bool is_success = outcome.status == 0 && (outcome.kind == OUTCOME_QUIT || outcome.kind == OUTCOME_EXIT);
    if (is_success || !takes_precedence(outcome, verdict->outcome))
        return;
    free(verdict->line);
    verdict->outcome = outcome;
    verdict->line = line ? memory_copy_string(line) : NULL;
}

int verdict_status(const struct verdict *verdict)
{
    bool is_survived = verdict->outcome.kind == OUTCOME_LOSS && verdict->has_survivor;
    int status = is_survived ? EXIT_SUCCESS : verdict->outcome.status;
    return status == EXIT_SUCCESS && verdict->has_lost_output ? EXIT_FAILURE : status;
}

void verdict_clear(struct verdict *verdict)
{
    free(verdict->line);
    *verdict = (struct verdict){0};
}
