#include "launcher/common/failure_model.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/memory.h"
#include "launcher/common/text.h"
#include "launcher/common/text_file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS TEXT_FILE_BLANKS ","

/* From a Weibull distribution with this mean. A shape of 1 makes it exponential, and a smaller one makes
 * failures come in bursts. `random` is uniform over all 64 bits. */
static int64_t draw_interval(int64_t mtbf, double shape, uint64_t random)
{
    const int64_t longest = NEVER / 4;
    double uniform = (double)((random >> 11) + 1) * 0x1p-53; /* never 0 */
    double scale = (double)mtbf / tgamma(1 + 1 / shape);
    double interval = scale * pow(-log(uniform), 1 / shape);
    return interval < (double)longest ? (int64_t)interval : longest;
}

static char *read_failure(char *line, void *context)
{
    struct failure_trace *trace = context;
    char *rest = NULL;
    line[strcspn(line, "#")] = '\0';
    bool has_empty_first_cell = line[strspn(line, TEXT_FILE_BLANKS)] == ',';
    const char *time = strtok_r(line, SEPARATORS, &rest);
    bool is_heading = time && trace->count == 0 && strncasecmp(time, "time", strlen("time")) == 0;
    if (!time || is_heading)
        return NULL;
    if (has_empty_first_cell)
        return text_format("the time is missing before the first comma");
    struct traced_failure failure = {.order = trace->count};
    if (!duration_parse(time, &failure.time))
        return text_format("'%.40s' is not a time such as 12.5 or 500ms, of at most 1157 days", time);
    const char *target = strtok_r(NULL, SEPARATORS, &rest);
    if (target && strtok_r(NULL, SEPARATORS, &rest))
        return text_format("a line has a time, and at most one rank or host");
    char *problem = target ? trace->check_target(trace, target) : NULL;
    if (problem)
        return problem;
    failure.target = target ? memory_copy_string(target) : NULL;
    bool is_full = (trace->count & (trace->count - 1)) == 0;
    if (is_full)
        trace->failures = memory_resize(trace->failures, trace->count ? 2 * trace->count : 1, sizeof failure);
    trace->failures[trace->count++] = failure;
    return NULL;
}

static int compare_failures(const void *left_item, const void *right_item)
{
    const struct traced_failure *left = left_item, *right = right_item;
    if (left->time != right->time)
        return left->time < right->time ? -1 : 1;
    return (left->order > right->order) - (left->order < right->order);
}

char *failure_trace_read(struct failure_trace *trace, const char *path)
{
    char *problem = text_file_read(path, "trace", read_failure, trace);
    if (problem)
        return problem;
    if (!trace->count)
        return text_format("the trace %s has no failure", path);
    qsort(trace->failures, trace->count, sizeof *trace->failures, compare_failures);
    return NULL;
}

void failure_trace_clear(struct failure_trace *trace)
{
    for (size_t i = 0; i < trace->count; i++)
        free(trace->failures[i].target);
    free(trace->failures);
    *trace = (struct failure_trace){0};
}

/* `last` is the time before, or the fault's start. */
static int64_t next_time(const struct failure_times *times, int64_t last)
{
    const struct fault *fault = times->fault;
    if (fault->trigger == TRIGGER_MTBF)
        return last + draw_interval(fault->period, fault->shape,
                                    fault_random(times->seed, times->index, "time", times->passed));
    if (fault->trigger == TRIGGER_TRACE && times->passed < times->trace.count)
        return fault->time + (int64_t)((double)times->trace.failures[times->passed].time / fault->speed);
    if (times->passed == 0)
        return last;
    return fault->trigger == TRIGGER_PERIOD ? last + fault->period : NEVER;
}

void failure_times_start(struct failure_times *times, const char *seed)
{
    times->seed = seed;
    times->passed = 0;
    times->due = next_time(times, times->fault->time);
}

void failure_times_advance(struct failure_times *times)
{
    times->passed++;
    times->due = next_time(times, times->due);
}

const char *failure_times_target(const struct failure_times *times)
{
    return times->trace.count ? times->trace.failures[times->passed].target : NULL;
}

uint64_t failure_times_pick(const struct failure_times *times, uint64_t count)
{
    return fault_random(times->seed, times->index, "target", times->passed) % count;
}
