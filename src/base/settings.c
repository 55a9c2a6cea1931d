#include "base/settings.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/duration.h"
#include "base/job_signals.h"
#include "base/memory.h"
#include "base/name_suggestion.h"
#include "base/slurm_config.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "EXEUNT_"

struct settings settings;
struct collective_thresholds default_collective_thresholds;

/* The values that were set, as text; NULL for a default. */
static char *texts[MAX_SETTINGS];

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

static bool parse_count(const char *text, int *count)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    bool is_valid = isdigit((unsigned char)text[0]) && !*end && number >= 1 && number <= INT32_MAX;
    if (is_valid)
        *count = (int)number;
    return is_valid;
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
    if (setting->type == SETTING_SIGNALS)
        return job_signals_parse(text, field);
    if (setting->type == SETTING_COUNT)
        return parse_count(text, field);
    bool is_limit = setting->type == SETTING_LIMIT;
    int64_t length = NEVER;
    bool is_off = is_limit && strcasecmp(text, "off") == 0;
    if (!is_off && !duration_parse(text, &length))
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
    else if (setting->type == SETTING_COUNT)
        expected = "a whole number from 1 up";
    else if (setting->type == SETTING_SIGNALS)
        expected = "signals that mpiexec forwards, such as USR1 or USR1,TERM";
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

/* Every rank has these, and comparing them with the settings would slow its start. */
static bool is_set_by_mpiexec(const char *name)
{
    static const char *const names[] = {"LINK", "RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE", "RESTART_COUNT"};
    for (size_t i = 0; i < array_length(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* Names that resemble no setting pass, since environment modules set such as EXEUNT_ROOT. */
static bool check_name(const char *assignment, char *problem)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(assignment, "="), assignment);
    struct suggestion suggestion = {.typed = name + strlen(PREFIX)};
    if (is_set_by_mpiexec(suggestion.typed))
        return true;
    for (size_t i = 0; i < setting_count; i++)
        if (strcmp(setting_table[i].variable, name) == 0)
            return true;
    for (size_t i = 0; i < setting_count; i++)
        suggestion_consider(&suggestion, setting_table[i].variable + strlen(PREFIX));
    if (!suggestion.nearest)
        return true;
    snprintf(problem, SETTINGS_PROBLEM_BYTES, "unknown variable %s; did you mean " PREFIX "%s?", name,
             suggestion.nearest);
    return false;
}

/* The ranks may have as long as Slurm gives them, less half a second for mpiexec's verdict and clean-up. */
static void set_grace_from_slurm(void)
{
    const struct setting *grace = setting_find("grace");
    int kill_wait = texts[grace - setting_table] ? 0 : slurm_kill_wait();
    if (!kill_wait)
        return;
    char text[32];
    snprintf(text, sizeof text, "%d.5s", kill_wait - 1);
    store(grace, text);
    texts[grace - setting_table] = memory_copy_string(text);
}

bool settings_load(char *problem)
{
    for (size_t i = 0; i < setting_count; i++) {
        store(&setting_table[i], setting_table[i].default_text);
        free(texts[i]);
        texts[i] = NULL;
    }
    default_collective_thresholds = settings.collectives;
    for (size_t i = 0; i < setting_count; i++) {
        const struct setting *setting = &setting_table[i];
        const char *text = getenv(setting->variable);
        if (text && text[0] && !setting_set(setting, text, setting->variable, problem))
            return false;
    }
    set_grace_from_slurm();
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) == 0 && !check_name(*entry, problem))
            return false;
    return true;
}
