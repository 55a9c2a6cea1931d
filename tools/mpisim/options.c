#include "options.h"

#include "base/duration.h"
#include "base/memory.h"
#include "launcher/common/host_list.h"
#include "usage.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_HOST_SIZE = 128, MIN_DEFAULT_HOSTS = 4 };
#define MAX_TIME (86400 * SECOND)

static const char help[] =
    "usage: mpisim [--ranks N] [--hosts N] [--launcher mpiexec|other] [--timeout TIME] [--loss PERCENT]\n"
    "              [--delay TIME[..TIME]] [--inject FAULT]... [--duration TIME] [--seeds COUNT] [--csv "
    "FILE]\n"
    "              [--failures FILE]      measures, and writes CSV; the first six take lists, as in 1s,2s\n"
    "       mpisim [--schedules COUNT]    checks the protocols' promises under random faults\n"
    "       mpisim --study RANKS          gives one row of the study of scaling\n"
    "The first two also take --seed FIRST and --events FILE. See mpisim(1).\n";

static uint64_t read_number(const char *option, const char *text, uint64_t least, uint64_t most)
{
    char *end = NULL;
    uint64_t value = strtoull(text, &end, 10);
    if (end == text || *end || value < least || value > most)
        usage_error("--%s: '%s' is not a number from %llu to %llu", option, text, (unsigned long long)least,
                    (unsigned long long)most);
    return value;
}

static int64_t read_time(const char *option, const char *text, int64_t least, int64_t most)
{
    int64_t time;
    if (!duration_parse(text, &time) || time < least || time > most)
        usage_error("--%s: '%s' is not a time from %g to %g s, such as 500ms", option, text,
                    (double)least / SECOND, (double)most / SECOND);
    return time;
}

static double read_loss(const char *text)
{
    char *end = NULL;
    double percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= 100))
        usage_error("--loss: '%s' is not a percentage from 0 to 100", text);
    return percent;
}

static void read_delay(const char *text, struct conditions *conditions)
{
    char *least = memory_copy_string(text), *dots = strstr(least, "..");
    if (dots)
        *dots = '\0';
    /* With no delay at all, an exchange that repeats would stop the clock. */
    conditions->min_delay = read_time("delay", least, MICROSECOND, MAX_TIME);
    conditions->max_delay =
        dots ? read_time("delay", dots + 2, conditions->min_delay, MAX_TIME) : conditions->min_delay;
    free(least);
}

static enum partition_rule read_launcher(const char *text)
{
    if (strcmp(text, "mpiexec") != 0 && strcmp(text, "other") != 0)
        usage_error("--launcher: '%s' is neither mpiexec nor other", text);
    return strcmp(text, "mpiexec") == 0 ? PARTITION_ANCHOR : PARTITION_MAJORITY;
}

/* `text` is NULL for the default. */
static uint32_t read_host_size(const char *text, uint32_t size)
{
    if (!text) {
        uint32_t share = (size + MIN_DEFAULT_HOSTS - 1) / MIN_DEFAULT_HOSTS;
        return share < DEFAULT_HOST_SIZE ? share : DEFAULT_HOST_SIZE;
    }
    uint32_t count = (uint32_t)read_number("hosts", text, 1, size < HOST_LIMIT ? size : HOST_LIMIT);
    uint32_t host_size = (size + count - 1) / count;
    if ((count - 1) * host_size >= size)
        usage_error("--hosts: at %u ranks each, %u ranks do not fill %u hosts", host_size, size, count);
    return host_size;
}

/* Takes the lowest digit off a number whose digits choose from the lists. */
static const char *take_item(const struct string_list *list, uint64_t *number, const char *otherwise)
{
    if (!list->count)
        return otherwise;
    const char *item = list->items[*number % list->count];
    *number /= list->count;
    return item;
}

bool options_conditions(const struct options *options, uint64_t number, struct conditions *conditions)
{
    *conditions = (struct conditions){.fan_out = AGREEMENT_FAN_OUT};
    read_delay(take_item(&options->delays, &number, "50us..100us"), conditions);
    conditions->loss_percent = read_loss(take_item(&options->losses, &number, "0"));
    conditions->timeout =
        read_time("timeout", take_item(&options->timeouts, &number, "5s"), MILLISECOND, MAX_TIME);
    conditions->rule = read_launcher(take_item(&options->launchers, &number, "mpiexec"));
    const char *hosts = take_item(&options->hosts, &number, NULL);
    conditions->size =
        (uint32_t)read_number("ranks", take_item(&options->ranks, &number, "64"), 2, WORLD_SIZE_LIMIT);
    conditions->host_size = read_host_size(hosts, conditions->size);
    return number == 0;
}

static void add_items(struct string_list *list, char *text)
{
    while (text) {
        char *item = strsep(&text, ",");
        string_list_add(list, item + strspn(item, " "));
    }
}

static void read_measurement_option(int letter, struct options *options)
{
    struct string_list *const lists[] = {&options->ranks,    &options->hosts,  &options->launchers,
                                         &options->timeouts, &options->losses, &options->delays};
    if (letter == 'i')
        string_list_add(&options->faults, optarg);
    else if (letter == 'd')
        options->duration = read_time("duration", optarg, 0, 365 * MAX_TIME);
    else if (letter == 'm')
        options->seed_count = read_number("seeds", optarg, 1, INT64_MAX);
    else if (letter == 'c')
        options->runs_path = optarg;
    else if (letter == 'f')
        options->failures_path = optarg;
    else
        add_items(lists[letter - '0'], optarg);
}

/* Returns the mode that the option asks for, as a bit, or 0. */
static unsigned read_option(int letter, struct options *options)
{
    switch (letter) {
    case 'h':
        fputs(help, stdout);
        exit(EXIT_SUCCESS);
    case '?':
        fputs(help, stderr);
        exit(2);
    case 's':
        options->first_seed = read_number("seed", optarg, 0, INT64_MAX);
        return 0;
    case 'e':
        options->events_path = optarg;
        return 0;
    case 'n':
        options->seed_count = read_number("schedules", optarg, 1, INT64_MAX);
        return 1U << MODE_SCHEDULES;
    case 'r':
        options->study_ranks = (uint32_t)read_number("study", optarg, 4, WORLD_SIZE_LIMIT);
        return 1U << MODE_STUDY;
    default:
        read_measurement_option(letter, options);
        return 1U << MODE_MEASUREMENT;
    }
}

void options_parse(int argc, char **argv, struct options *options)
{
    static const struct option table[] = {{"help", 0, NULL, 'h'},
                                          {"seed", 1, NULL, 's'},
                                          {"events", 1, NULL, 'e'},
                                          {"schedules", 1, NULL, 'n'},
                                          {"study", 1, NULL, 'r'},
                                          {"ranks", 1, NULL, '0'},
                                          {"hosts", 1, NULL, '1'},
                                          {"launcher", 1, NULL, '2'},
                                          {"timeout", 1, NULL, '3'},
                                          {"loss", 1, NULL, '4'},
                                          {"delay", 1, NULL, '5'},
                                          {"inject", 1, NULL, 'i'},
                                          {"duration", 1, NULL, 'd'},
                                          {"seeds", 1, NULL, 'm'},
                                          {"csv", 1, NULL, 'c'},
                                          {"failures", 1, NULL, 'f'},
                                          {0}};
    *options = (struct options){.first_seed = 1, .seed_count = 1, .duration = NEVER};
    unsigned modes = 0;
    for (int letter; (letter = getopt_long(argc, argv, "", table, NULL)) != -1;)
        modes |= read_option(letter, options);
    if (optind < argc)
        usage_error("'%s' is no option; see mpisim --help", argv[optind]);
    if (modes & (modes - 1))
        usage_error("--schedules, --study and the options of a measurement do not go together");
    options->mode = modes ? (enum mode)__builtin_ctz(modes) : MODE_SCHEDULES;
}
