#include "launcher/options/environment_options.h"

#include "base/memory.h"
#include "base/settings.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Which of mpiexec's variables go to other machines. */
enum forwarding { FORWARDING_NOT_CHOSEN, FORWARDING_ALL, FORWARDING_NAMED };

/* A variable that an option has named for the whole job. Its value is in mpiexec's environment. */
struct named_variable {
    const char *name;
    size_t setter; /* the program, counted from 1, whose options gave the value; 0 if none did */
};

static struct named_variable *named;
static size_t named_count;
static enum forwarding job_forwarding = FORWARDING_ALL, *program_forwardings;
static size_t program_forwarding_count;
static bool forwards_only_named;
static const char *prefix;

/* The text is NAME or NAME=VALUE. */
static struct named_variable *find_named(const char *text)
{
    size_t length = strcspn(text, "=");
    for (size_t i = 0; i < named_count; i++)
        if (strncmp(named[i].name, text, length) == 0 && !named[i].name[length])
            return &named[i];
    return NULL;
}

static struct named_variable *add_named(const char *text)
{
    struct named_variable *found = find_named(text);
    if (found)
        return found;
    named = memory_resize(named, named_count + 1, sizeof *named);
    named[named_count] = (struct named_variable){.name = text_format("%.*s", (int)strcspn(text, "="), text)};
    return &named[named_count++];
}

/* The value is in the same word after an equals sign, or in the next word. */
static char *take_assignment(struct option_use *use)
{
    if (use->value[0] == '=' || !use->value[0])
        startup_error(STATUS_USAGE, "a variable needs a name and a value, not '%s'", use->value);
    if (strchr(use->value, '='))
        return memory_copy_string(use->value);
    return text_format("%s=%s", use->value, option_take_word(use));
}

/* A name that ends with a star stands for all that start so. */
static void name_for_job(const struct option_use *use, const char *name)
{
    size_t length = strlen(name);
    bool is_pattern = name[length - 1] == '*', is_found = false;
    if (is_pattern)
        length--;
    for (char **variable = environ; *variable; variable++) {
        if (strncmp(*variable, name, length) == 0 && (is_pattern || (*variable)[length] == '=')) {
            add_named(*variable);
            is_found = true;
        }
    }
    if (!is_found)
        option_warn("%s names the variable %s, which is not set", use->name, name);
}

void environment_option_set_for_job(struct option_use *use)
{
    char problem[SETTINGS_PROBLEM_BYTES], *assignment = take_assignment(use);
    add_named(assignment)->setter = use->options->plan.count;
    putenv(assignment);
    if (!settings_load(problem))
        option_fail_if(problem);
}

void environment_option_set_for_program(struct option_use *use)
{
    char *assignment = take_assignment(use);
    string_list_assign(&use->application->environment, assignment);
    free(assignment);
}

/* The first value is the whole job's. A later program that gives another keeps that to itself. */
void environment_option_export(struct option_use *use)
{
    const struct named_variable *earlier = find_named(use->value);
    if (use->value[0] && !strchr(use->value, '='))
        name_for_job(use, use->value);
    else if (earlier && earlier->setter && earlier->setter != use->options->plan.count)
        environment_option_set_for_program(use);
    else
        environment_option_set_for_job(use);
}

static enum forwarding read_forwarding(const struct option_use *use)
{
    char *names = memory_copy_string(use->value ? use->value : ""), *rest = NULL;
    for (const char *name = strtok_r(names, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
        name_for_job(use, name);
    free(names);
    return strcmp(use->detail, "all") == 0 ? FORWARDING_ALL : FORWARDING_NAMED;
}

void environment_option_forward_for_job(struct option_use *use)
{
    job_forwarding = read_forwarding(use);
}

void environment_option_forward_for_program(struct option_use *use)
{
    size_t count = use->options->plan.count;
    program_forwardings = memory_resize(program_forwardings, count, sizeof *program_forwardings);
    while (program_forwarding_count < count)
        program_forwardings[program_forwarding_count++] = FORWARDING_NOT_CHOSEN;
    program_forwardings[count - 1] = read_forwarding(use);
}

void environment_option_prefix(struct option_use *use)
{
    if (!use->value[0])
        option_bad_value(use, "a folder");
    prefix = use->value;
}

static bool describes_machine(const char *variable)
{
    static const char *const starts[] = {"HOSTNAME=", "HOST=", "DISPLAY=", "SSH_",
                                         "XDG_",      "SLURM", "PMI",      "DBUS_"};
    for (size_t i = 0; i < array_length(starts); i++)
        if (text_after(variable, starts[i]))
            return true;
    return false;
}

bool environment_is_named(const char *variable)
{
    return find_named(variable) != NULL;
}

bool environment_is_forwarded(const char *variable)
{
    if (find_named(variable) || text_after(variable, "EXEUNT_"))
        return true;
    return !forwards_only_named && !describes_machine(variable);
}

static enum forwarding forwarding_of(size_t program)
{
    bool has_own =
        program < program_forwarding_count && program_forwardings[program] != FORWARDING_NOT_CHOSEN;
    return has_own ? program_forwardings[program] : job_forwarding;
}

/* What the agents' environment will not give the program goes with the program itself. An agent keeps PMIx's
 * variables from its ranks. */
static void add_missing_variables(struct app_context *application, enum forwarding forwarding)
{
    struct string_list own = application->environment;
    application->environment = (struct string_list){0};
    for (char **variable = environ; *variable; variable++) {
        bool is_withheld = !environment_is_forwarded(*variable) && !describes_machine(*variable);
        bool is_for_pmix = text_after(*variable, "PMIX_") && find_named(*variable);
        if (strchr(*variable, '=') && (is_for_pmix || (is_withheld && forwarding == FORWARDING_ALL)))
            string_list_add(&application->environment, *variable);
    }
    for (size_t i = 0; i < own.count; i++)
        string_list_assign(&application->environment, own.items[i]);
    string_list_clear(&own);
}

static void put_prefix_first(struct app_context *application, const char *name, const char *subfolder)
{
    const char *own = string_list_value(&application->environment, name);
    const char *rest = own ? own : getenv(name);
    bool has_rest = rest && rest[0];
    string_list_assign_format(&application->environment, "%s=%s/%s%s%s", name, prefix, subfolder,
                              has_rest ? ":" : "", has_rest ? rest : "");
}

void environment_options_finish(struct command_line *options)
{
    struct launch_plan *plan = &options->plan;
    for (size_t i = 0; i < plan->count; i++)
        forwards_only_named |= forwarding_of(i) == FORWARDING_NAMED;
    for (size_t i = 0; i < plan->count; i++) {
        add_missing_variables(&plan->applications[i], forwarding_of(i));
        if (prefix) {
            put_prefix_first(&plan->applications[i], "PATH", "bin");
            put_prefix_first(&plan->applications[i], "LD_LIBRARY_PATH", "lib");
        }
    }
}
