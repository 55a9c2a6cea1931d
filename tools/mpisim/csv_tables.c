#include "csv_tables.h"

#include <inttypes.h>
#include <math.h>

#define CONDITION_HEADINGS "ranks,hosts,launcher,timeout,loss,min_delay,max_delay,seed,"

enum phase { PHASE_DETECT, PHASE_SPREAD, PHASE_AGREE, PHASE_COUNT };

static double in_seconds(int64_t nanoseconds)
{
    return (double)nanoseconds / SECOND;
}

/* NAN if the phase has not ended. */
static double phase_seconds(const struct measured_failure *failure, enum phase phase)
{
    if (failure->first_learnt == NEVER || (phase != PHASE_DETECT && !failure->is_settled))
        return NAN;
    if (phase == PHASE_DETECT)
        return in_seconds(failure->first_learnt - failure->time);
    if (phase == PHASE_SPREAD)
        return in_seconds(failure->last_learnt - failure->first_learnt);
    /* The last to learn may be a rank that is expelled before it decides. */
    return fmax(0, in_seconds(failure->last_decided - failure->last_learnt));
}

static void write_time(FILE *file, double seconds)
{
    if (isnan(seconds))
        fputc(',', file);
    else
        fprintf(file, ",%.6f", seconds);
}

static void write_conditions(FILE *file, const struct conditions *conditions, uint64_t seed)
{
    fprintf(file, "%u,%u,%s,%.9g,%.9g,%.9g,%.9g,%" PRIu64, conditions->size,
            conditions_host_count(conditions), conditions->rule == PARTITION_ANCHOR ? "mpiexec" : "other",
            in_seconds(conditions->timeout), conditions->loss_percent, in_seconds(conditions->min_delay),
            in_seconds(conditions->max_delay), seed);
}

static void write_mean_and_max(FILE *file, const struct measurement *measurement, enum phase phase)
{
    double sum = 0, max = NAN;
    size_t count = 0;
    for (size_t i = 0; i < measurement->failure_count; i++) {
        double seconds = phase_seconds(&measurement->failures[i], phase);
        if (isnan(seconds))
            continue;
        sum += seconds;
        max = fmax(max, seconds);
        count++;
    }
    write_time(file, count ? sum / (double)count : NAN);
    write_time(file, max);
}

void csv_tables_write_headings(struct csv_tables tables)
{
    fputs(CONDITION_HEADINGS
          "seconds,rank_seconds,failures,unsettled,detect,detect_max,spread,spread_max,agree,agree_max,"
          "false_accusations,survivors,datagrams,datagram_bytes,agreement_messages\n",
          tables.runs);
    if (tables.failures)
        fputs(CONDITION_HEADINGS "time,action,first_rank,rank_count,detect,spread,agree\n", tables.failures);
}

static void write_failure(FILE *file, const struct measured_failure *failure, int64_t start)
{
    fprintf(file, ",%.6f,%s,%u,%u", in_seconds(failure->time - start), failure->action, failure->ranks.first,
            failure->ranks.end - failure->ranks.first);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        write_time(file, phase_seconds(failure, phase));
    fputc('\n', file);
}

void csv_tables_write_run(struct csv_tables tables, const struct conditions *conditions, uint64_t seed,
                          const struct measurement *measurement)
{
    size_t unsettled = 0;
    for (size_t i = 0; i < measurement->failure_count; i++) {
        unsettled += !measurement->failures[i].is_settled;
        if (!tables.failures)
            continue;
        write_conditions(tables.failures, conditions, seed);
        write_failure(tables.failures, &measurement->failures[i], measurement->start);
    }
    write_conditions(tables.runs, conditions, seed);
    fprintf(tables.runs, ",%.6f,%.3f,%zu,%zu", in_seconds(measurement->end - measurement->start),
            measurement->rank_seconds, measurement->failure_count, unsettled);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        write_mean_and_max(tables.runs, measurement, phase);
    fprintf(tables.runs, ",%u,%u,%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n", measurement->false_accusations,
            measurement->survivors, measurement->datagrams, measurement->datagram_bytes,
            measurement->agreement_messages);
}
