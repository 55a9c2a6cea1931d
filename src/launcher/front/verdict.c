#include "launcher/front/verdict.h"

#include "launcher/front/console.h"
#include "launcher/front/events.h"

static struct {
    enum weight weight;
    int status;
    uint64_t order;
    char *line;
} best = {.weight = WEIGHT_NONE};
static bool has_survivor;

void verdict_note(enum weight weight, int status, const struct rank *rank, char *line)
{
    uint64_t order = weight == WEIGHT_QUIT ? (uint64_t)rank->world->number << 32 | rank->id.rank : 0;
    if (line && (weight == WEIGHT_LOSS || weight == WEIGHT_EXIT)) {
        console_say("%s", line);
        free(line);
        line = NULL;
    }
    bool is_success = !status && (weight == WEIGHT_QUIT || weight == WEIGHT_EXIT);
    if (is_success || weight > best.weight || (weight == best.weight && order >= best.order)) {
        free(line);
        return;
    }
    free(best.line);
    best.weight = weight;
    best.status = status;
    best.order = order;
    best.line = line;
}

void verdict_note_survivor(void)
{
    has_survivor = true;
}

int verdict_give(void)
{
    int status = best.weight == WEIGHT_LOSS && has_survivor ? 0 : best.status;
    if (best.line)
        console_say("%s", best.line);
    events_write(NULL, "verdict", "{s:i, s:o}", "status", status, "text",
                 events_text(best.line ? best.line : ""));
    return status;
}
