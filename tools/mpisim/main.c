/* mpisim: runs the control plane under seeded faults. docs/simulator.md describes it. */
#include "csv_tables.h"
#include "launcher/common/text.h"
#include "options.h"
#include "schedule.h"
#include "study.h"
#include "usage.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static struct options options;

/* NULL for no path. */
static FILE *create_file(const char *path)
{
    FILE *file = path ? fopen(path, "w") : NULL;
    if (path && !file)
        usage_error("cannot write %s: %s", path, strerror(errno));
    return file;
}

static void flush_file(FILE *file, const char *path)
{
    if (file && (fflush(file) != 0 || ferror(file)))
        usage_error("cannot write %s: %s", path ? path : "the output", strerror(errno));
}

static void open_event_log(void)
{
    world.log = create_file(options.events_path);
    if (world.log)
        fputs("{\"time\":0,\"event\":\"log\",\"format\":\"exeunt-events\",\"version\":1}\n", world.log);
}

static void run_schedules(void)
{
    unsigned long long split = 0;
    for (uint64_t i = 0; i < options.seed_count; i++)
        split += !schedule_run(options.first_seed + i);
    printf("%llu schedules passed (%llu had a scope across a cut, and were only checked to end)\n",
           (unsigned long long)options.seed_count, split);
}

/* By default one rank goes silent, at a random moment between two heartbeats. */
static void plan_faults(struct fault_plan *plan, const struct conditions *conditions, uint64_t seed)
{
    long long period = conditions->timeout / 10 / MICROSECOND;
    char *text = options.faults.count
                     ? string_list_join(&options.faults, ";")
                     : text_format("freeze rank=random time=%lldus..%lldus", period, 2 * period);
    fault_plan_create(plan, text, conditions, seed);
    free(text);
}

/* So that a mistake shows at once, and costs no file. */
static void check_measurements(struct fault_plan *plan)
{
    struct conditions conditions;
    uint64_t count = 0;
    for (; options_conditions(&options, count, &conditions); count++) {
        plan_faults(plan, &conditions, options.first_seed);
        if (options.duration == NEVER && fault_plan_is_endless(plan))
            usage_error("a fault with mtbf= or every= needs count=, or --duration");
        fault_plan_destroy(plan);
    }
    if (options.events_path && (count > 1 || options.seed_count > 1))
        usage_error("--events takes one run: one seed, and no lists");
}

static void run_measurements(void)
{
    static struct fault_plan plan;
    check_measurements(&plan);
    open_event_log();
    struct csv_tables tables = {.runs = options.runs_path ? create_file(options.runs_path) : stdout,
                                .failures = create_file(options.failures_path)};
    csv_tables_write_headings(tables);
    struct conditions conditions;
    for (uint64_t number = 0; options_conditions(&options, number, &conditions); number++) {
        for (uint64_t seed = options.first_seed; seed - options.first_seed < options.seed_count; seed++) {
            plan_faults(&plan, &conditions, seed);
            struct measurement measurement = measurement_run(conditions, &plan, options.duration, seed);
            csv_tables_write_run(tables, &conditions, seed, &measurement);
            flush_file(tables.runs, options.runs_path);
            flush_file(tables.failures, options.failures_path);
            free(measurement.failures);
            fault_plan_destroy(&plan);
        }
    }
}

int main(int argc, char **argv)
{
    options_parse(argc, argv, &options);
    if (sodium_init() < 0)
        usage_error("cannot initialize libsodium");
    if (options.mode == MODE_MEASUREMENT) {
        run_measurements();
    } else {
        open_event_log();
        if (options.mode == MODE_STUDY)
            study_run(options.study_ranks);
        else
            run_schedules();
    }
    flush_file(world.log, options.events_path);
    flush_file(stdout, NULL);
    return EXIT_SUCCESS;
}
