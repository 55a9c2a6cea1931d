#include "core/checkpoint/save_interval.h"

#include "base/clock.h"
#include "base/settings.h"
#include "core/coll/internal_collectives.h"
#include "core/termination/warning.h"

#include <math.h>

static int64_t interval_start; /* 0 before the first call */
static int64_t last_cost;      /* 0 until one is measured, which makes the first save due at once */
static bool has_answered_warning;

int64_t save_interval_by_daly(int64_t cost, int64_t mtbf)
{
    if (mtbf == NEVER || cost >= 2 * mtbf)
        return mtbf;
    double ratio = (double)cost / (2 * (double)mtbf);
    double first_order = sqrt(2 * (double)cost * (double)mtbf);
    return (int64_t)(first_order * (1 + sqrt(ratio) / 3 + ratio / 9)) - cost;
}

int save_interval_is_due(struct comm *comm, int *due)
{
    int64_t now = clock_now();
    if (!interval_start)
        interval_start = now;
    /* The largest of each counts. */
    struct {
        int64_t elapsed, cost, is_warned, has_answered_warning;
    } state = {now - interval_start, last_cost, warning_is_set(), has_answered_warning};
    int error = coll_scope_allreduce(MPI_IN_PLACE, &state, sizeof state / sizeof(int64_t), MPI_INT64_T,
                                     MPI_MAX, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (error)
        return error;
    static const struct setting *fixed_interval;
    if (!fixed_interval)
        fixed_interval = setting_find("checkpoint-every");
    int64_t interval = setting_text(fixed_interval)[0] ? settings.checkpoint_every
                                                       : save_interval_by_daly(state.cost, settings.mtbf);
    *due = state.elapsed >= interval || (state.is_warned && !state.has_answered_warning);
    return MPI_SUCCESS;
}

void save_interval_note_save(int64_t cost, bool answers_warning)
{
    interval_start = clock_now();
    last_cost = cost;
    has_answered_warning = answers_warning;
}

void save_interval_note_restore(int64_t cost)
{
    interval_start = clock_now();
    if (!last_cost)
        last_cost = cost;
}
