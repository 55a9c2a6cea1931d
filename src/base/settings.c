#include "base/settings.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/memory.h"
#include "base/name_suggestion.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "EXEUNT_"
#define FIELD(name) offsetof(struct settings, name)

struct settings settings;

const struct setting setting_table[] = {
    {"on-failure", "EXEUNT_ON_FAILURE", SETTING_CHOICE, FIELD(on_failure), "abort", "abort|continue",
     "whether a failure ends the job or gives the survivors ULFM errors"},
    {"failure-timeout", "EXEUNT_FAILURE_TIMEOUT", SETTING_LIMIT, FIELD(failure_timeout), "5s", "TIME|off",
     "how long a rank or host may be silent before it has failed"},
    {"quit-grace", "EXEUNT_QUIT_GRACE", SETTING_DURATION, FIELD(quit_grace), "30s", "TIME",
     "how long a rank that calls MPIX_Quit has for its exit handlers"},
    {"grace", "EXEUNT_GRACE", SETTING_DURATION, FIELD(grace), "2s", "TIME",
     "how long a rank that is being ended has for its termination or signal handler"},
    {"timeout", "EXEUNT_TIMEOUT", SETTING_LIMIT, FIELD(timeout), "off", "TIME|off",
     "how long mpiexec lets the job run"},
    {"launch-timeout", "EXEUNT_LAUNCH_TIMEOUT", SETTING_LIMIT, FIELD(launch_timeout), "30s", "TIME|off",
     "how long mpiexec waits for its agent on another host"},
    {"connect-timeout", "EXEUNT_CONNECT_TIMEOUT", SETTING_LIMIT, FIELD(connect_timeout), "10m", "TIME|off",
     "how long MPI_Comm_connect waits for the port's owner to accept"},
    {"transport", "EXEUNT_TRANSPORT", SETTING_CHOICE, FIELD(transport), "auto", "auto|ofi",
     "auto uses shared memory within a host; ofi sends everything through libfabric"},
    {"interface", "EXEUNT_INTERFACE", SETTING_TEXT, FIELD(interface), "", "NAME|NETWORK",
     "the network between hosts, such as eth1 or 10.1.0.0/16"},
    {"finalize", "EXEUNT_FINALIZE", SETTING_CHOICE, FIELD(finalize), "connected", "connected|world",
     "whom MPI_Finalize waits for"},
    {"initial-errhandler", "EXEUNT_INITIAL_ERRHANDLER", SETTING_CHOICE, FIELD(initial_errhandler),
     "mpi_errors_are_fatal", "mpi_errors_are_fatal|mpi_errors_abort|mpi_errors_return",
     "the error handler that the predefined communicators start with"},
    {"bind-to", "EXEUNT_BIND_TO", SETTING_CHOICE, FIELD(bind_to), "none",
     "none|hwthread|core|l3cache|numa|socket", "what mpiexec binds each rank to"},
    {"launcher", "EXEUNT_LAUNCHER", SETTING_TEXT, FIELD(launcher), "", "ssh|srun|fork|COMMAND",
     "how mpiexec reaches other hosts: srun in a Slurm allocation, else ssh"},
    {"tag-output", "EXEUNT_TAG_OUTPUT", SETTING_SWITCH, FIELD(tag_output), "no",
     "no|yes|0|1|off|on|false|true", "start each line of output with its rank"},
    {"journal-dir", "EXEUNT_JOURNAL_DIR", SETTING_TEXT, FIELD(journal_dir), "/tmp", "FOLDER",
     "where each host keeps the journal of resources to remove"},
    {"inject", "EXEUNT_INJECT", SETTING_LIST, FIELD(inject), "", "FAULT",
     "a fault, such as 'kill rank=2 at=MPI_Allreduce:3'"},
    {"seed", "EXEUNT_SEED", SETTING_TEXT, FIELD(seed), "1", "SEED",
     "decides the random ranks and times of faults"},
    {"events", "EXEUNT_EVENTS", SETTING_TEXT, FIELD(events), "", "FILE",
     "where mpiexec writes the event log"},
    {"trace-calls", "EXEUNT_TRACE_CALLS", SETTING_SWITCH, FIELD(trace_calls), "no",
     "no|yes|0|1|off|on|false|true", "add to the event log how often each rank called each function"},
};
const size_t setting_count = array_length(setting_table);

static char *texts[array_length(setting_table)];

/* Not strtod, whose decimal point follows the application's locale. */
static const char *read_decimal(const char *text, double *number)
{
    bool any = false;
    for (*number = 0; isdigit((unsigned char)*text); text++, any = true)
        *number = *number * 10 + (*text - '0');
    if (*text == '.') {
        double place = 1;
        for (text++; isdigit((unsigned char)*text); text++, any = true) {
            place /= 10;
            *number += place * (*text - '0');
        }
    }
    return any ? text : NULL;
}

bool duration_parse(const char *text, int64_t *nanoseconds)
{
    static const struct {
        const char *name;
        int64_t length;
    } units[] = {{"", SECOND},       {"us", MICROSECOND},  {"ms", MILLISECOND},  {"s", SECOND},
                 {"m", 60 * SECOND}, {"min", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND}};
    /* Over three years, and far enough below NEVER for sums and small multiples. */
    const double longest = 1e17;
    double number = 0;
    const char *unit = read_decimal(text, &number);
    for (size_t i = 0; unit && i < array_length(units); i++) {
        double length = number * (double)units[i].length + 0.5;
        if (strcasecmp(unit + strspn(unit, " "), units[i].name) == 0 && length <= longest) {
            *nanoseconds = (int64_t)length;
            return true;
        }
    }
    return false;
}

static int find_choice(const char *choices, const char *text)
{
    for (int index = 0;; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(text) && strncasecmp(choices, text, length) == 0)
            return index;
        if (!choices[length])
            return -1;
        choices += length + 1;
    }
}

static bool store(const struct setting *setting, const char *text)
{
    void *field = (char *)&settings + setting->offset;
    if (setting->type == SETTING_TEXT || setting->type == SETTING_LIST) {
        *(const char **)field = text;
        return true;
    }
    if (setting->type == SETTING_CHOICE || setting->type == SETTING_SWITCH) {
        int index = find_choice(setting->argument, text);
        if (index >= 0)
            *(int *)field = setting->type == SETTING_SWITCH ? index % 2 : index;
        return index >= 0;
    }
    bool is_limit = setting->type == SETTING_LIMIT;
    int64_t length = NEVER;
    if (!(is_limit && strcasecmp(text, "off") == 0) && !duration_parse(text, &length))
        return false;
    if (is_limit && length == 0)
        return false;
    *(int64_t *)field = length;
    return true;
}

/* A value from a script with CRLF line ends, or with stray blanks, means what it looks like. */
static char *copy_trimmed(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    char *copy = memory_copy_string(text);
    for (size_t length = strlen(copy); length > 0 && isspace((unsigned char)copy[length - 1]); length--)
        copy[length - 1] = '\0';
    return copy;
}

bool setting_set(const struct setting *setting, const char *text, const char *source, char *problem)
{
    char *value = copy_trimmed(text);
    if (store(setting, value)) {
        free(texts[setting - setting_table]);
        texts[setting - setting_table] = value;
        return true;
    }
    const char *expected = setting->argument;
    if (setting->type == SETTING_DURATION)
        expected = "a time such as 500ms, 2s or 1m";
    else if (setting->type == SETTING_LIMIT)
        expected = "a positive time such as 500ms, 2s or 1m, or off";
    value[strcspn(value, "\r\n")] = '\0';
    snprintf(problem, SETTINGS_PROBLEM_BYTES, "bad value '%.60s' for %s: expected %s", value, source,
             expected);
    free(value);
    return false;
}

const char *setting_text(const struct setting *setting)
{
    const char *text = texts[setting - setting_table];
    return text ? text : setting->default_text;
}

const struct setting *setting_find(const char *flag)
{
    for (size_t i = 0; i < setting_count; i++)
        if (strcmp(setting_table[i].flag, flag) == 0)
            return &setting_table[i];
    return NULL;
}

/* Names that resemble no setting pass, since environment modules set such as EXEUNT_ROOT. */
static bool check_name(const char *assignment, char *problem)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(assignment, "="), assignment);
    struct suggestion suggestion = {.typed = name + strlen(PREFIX)};
    for (size_t i = 0; i < setting_count; i++)
        suggestion_consider(&suggestion, setting_table[i].variable + strlen(PREFIX));
    if (!suggestion.nearest || strcmp(suggestion.nearest, suggestion.typed) == 0)
        return true;
    snprintf(problem, SETTINGS_PROBLEM_BYTES, "unknown variable %s; did you mean " PREFIX "%s?", name,
             suggestion.nearest);
    return false;
}

bool settings_load(char *problem)
{
    for (size_t i = 0; i < setting_count; i++) {
        store(&setting_table[i], setting_table[i].default_text);
        free(texts[i]);
        texts[i] = NULL;
    }
    for (size_t i = 0; i < setting_count; i++) {
        const struct setting *setting = &setting_table[i];
        const char *text = getenv(setting->variable);
        if (text && text[0] && !setting_set(setting, text, setting->variable, problem))
            return false;
    }
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) == 0 && !check_name(*entry, problem))
            return false;
    return true;
}
