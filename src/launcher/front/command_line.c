#include "launcher/front/command_line.h"

#include "base/agent_link.h"
#include "base/memory.h"
#include "base/name_suggestion.h"
#include "base/settings.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"

#include <getopt.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum action {
    SET_COUNT = 256, /* beyond the characters that getopt returns */
    SET_FOLDER,
    SET_PATH,
    EXPORT,
    SET_GLOBAL_VARIABLE,
    SET_VARIABLE,
    ADD_HOSTS,
    ADD_HOST_FILE,
    SET_PER_HOST,
    SET_MAPPING,
    SET_UNIVERSE,
    SPLIT_MACHINE,
    SET_RECOVERY,
    KEEP_SURVIVORS,
    SWEEP,
    ASK_WHERE,
    READ_PLAN,
    SHOW_HELP,
    SHOW_VERSION,
    IGNORE,
    FIRST_SETTING
};

static const struct flag {
    const char *name;
    enum action action;
    const char *argument, *help;
} flags[] = {
    {"n", SET_COUNT, "N", "how many ranks run the program (also -np); one for each slot if not given"},
    {"np", SET_COUNT, "N", NULL},
    {"wdir", SET_FOLDER, "FOLDER", "where the program runs"},
    {"path", SET_PATH, "FOLDERS", "where to look for the program before PATH"},
    {"x", EXPORT, "NAME[=VALUE]", "set a variable for every rank (also -genv NAME VALUE)"},
    {"genv", SET_GLOBAL_VARIABLE, "NAME VALUE", NULL},
    {"env", SET_VARIABLE, "NAME VALUE", "set a variable for this program's ranks"},
    {"host", ADD_HOSTS, "A,B:SLOTS", "the hosts (also -H, -hosts)"},
    {"hosts", ADD_HOSTS, "LIST", NULL},
    {"H", ADD_HOSTS, "LIST", NULL},
    {"hostfile", ADD_HOST_FILE, "FILE", "a file of hosts (also -f, -machinefile)"},
    {"machinefile", ADD_HOST_FILE, "FILE", NULL},
    {"f", ADD_HOST_FILE, "FILE", NULL},
    {"ppn", SET_PER_HOST, "N", "how many ranks go to a host before the next gets any"},
    {"npernode", SET_PER_HOST, "N", NULL},
    {"map-by", SET_MAPPING, "node|slot|ppr:N:node", "how ranks are dealt to hosts (default: slot)"},
    {"usize", SET_UNIVERSE, "N", "the value of MPI_UNIVERSE_SIZE (default: the slots, or the ranks if more)"},
    {"virtual-hosts", SPLIT_MACHINE, "N", "split this machine into N hosts, which talk over libfabric"},
    {"with-ft", SET_RECOVERY, "ulfm|mpi|no", "Open MPI's name for --on-failure"},
    {"disable-auto-cleanup", KEEP_SURVIVORS, NULL, "MPICH's name for --on-failure continue"},
    {"sweep", SWEEP, NULL, "remove what this user's ended jobs had registered on this host, and exit"},
    {"where", ASK_WHERE, "PID", "show where each rank of the job of that mpiexec is, and leave it running"},
    {"plan-on-input", READ_PLAN, "PARENT_PID", NULL},
    {"oversubscribe", IGNORE, NULL, NULL},
    {"allow-run-as-root", IGNORE, NULL, NULL},
    {"help", SHOW_HELP, NULL, "show this text"},
    {"h", SHOW_HELP, NULL, NULL},
    {"version", SHOW_VERSION, NULL, "show the version"},
};

static unsigned virtual_host_count;
static bool has_host_file, spreads;

static _Noreturn void show_help(void)
{
    puts("usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n\n"
         "Options take one dash or two. See mpiexec(1).\n");
    for (const struct flag *flag = flags; flag < flags + array_length(flags); flag++)
        if (flag->help)
            printf("  %s%s %s\n      %s\n", strlen(flag->name) > 4 ? "--" : "-", flag->name,
                   flag->argument ? flag->argument : "", flag->help);
    puts("\nSettings, each of which is also a variable:\n");
    for (const struct setting *setting = setting_table; setting < setting_table + setting_count; setting++)
        printf("  --%s %s  (%s%s%s)\n      %s\n", setting->flag,
               setting->type == SETTING_SWITCH ? "" : setting->argument, setting->variable,
               setting->default_text[0] ? ", default " : "", setting->default_text, setting->help);
    exit(EXIT_SUCCESS);
}

static void require(char *problem)
{
    if (problem)
        startup_error(STATUS_USAGE, "%s", problem);
}

static unsigned bounded_count_from(const char *text, const char *flag, unsigned limit)
{
    unsigned count = 0;
    if (!text_to_count(text, limit, &count))
        startup_error(STATUS_USAGE, "bad value '%s' for %s: expected a number from 1 to %u", text, flag,
                      limit);
    return count;
}

static unsigned count_from(const char *text, const char *flag)
{
    return bounded_count_from(text, flag, WORLD_SIZE_LIMIT);
}

static void apply_setting(const struct setting *setting, const char *text, const char *source)
{
    char problem[SETTINGS_PROBLEM_BYTES];
    const char *earlier = setting_text(setting);
    char *value = setting->type == SETTING_LIST && earlier[0] ? text_format("%s;%s", earlier, text)
                                                              : text_format("%s", text);
    if (!setting_set(setting, value, source, problem))
        startup_error(STATUS_USAGE, "%s", problem);
    setenv(setting->variable, setting_text(setting), true);
    free(value);
}

static void set_mapping(struct command_line *options, const char *text)
{
    char *copy = memory_copy_string(text), *rest = copy;
    const char *unit = strsep(&rest, ":");
    if (strcasecmp(unit, "ppr") == 0 && rest) {
        options->mapping.per_host = count_from(strsep(&rest, ":"), "--map-by");
        unit = rest && strncasecmp(rest, "node", 4) == 0 ? "" : "?";
    } else if (strcasecmp(unit, "node") == 0) {
        options->mapping.per_host = spreads = true;
    } else if (strcasecmp(unit, "slot") == 0 || strcasecmp(unit, "core") == 0) {
        options->mapping.per_host = 0;
    } else if (unit[0] || !rest) {
        unit = "?";
    }
    if (unit[0] == '?')
        startup_error(STATUS_USAGE, "bad value '%s' for --map-by: expected node, slot or ppr:N:node", text);
    free(copy);
}

/* The value is in the same word after an equals sign, or in the next word, or for -x perhaps nowhere. */
static void set_variable(struct app_context *application, int argc, char **argv, bool takes_next)
{
    bool lacks_value = !strchr(optarg, '=');
    if (optarg[0] == '=' || !optarg[0] || (lacks_value && takes_next && optind >= argc))
        startup_error(STATUS_USAGE, "a variable needs a name and a value, not '%s'", optarg);
    if (lacks_value && !takes_next)
        return; /* every variable is passed on anyway */
    char *assignment = lacks_value ? text_format("%s=%s", optarg, argv[optind++]) : text_format("%s", optarg);
    if (application) {
        string_list_assign(&application->environment, assignment);
        free(assignment);
        return;
    }
    char problem[SETTINGS_PROBLEM_BYTES];
    putenv(assignment);
    if (!settings_load(problem))
        startup_error(STATUS_USAGE, "%s", problem);
}

static void read_plan(struct command_line *options, const char *parent_pid)
{
    static char words[LINK_PAYLOAD_LIMIT];
    unsigned pid = 0;
    launch_plan_clear(&options->plan);
    if (!text_to_count(parent_pid, INT_MAX, &pid) ||
        !launch_plan_decode(&options->plan, words, fread(words, 1, sizeof words, stdin)))
        startup_error(STATUS_USAGE, "--plan-on-input is for MPI_Comm_spawn to use");
    options->parent_pid = (pid_t)pid;
}

static char *absolute(const char *folder)
{
    if (folder && folder[0] == '/')
        return text_format("%s", folder);
    char *here = get_current_dir_name();
    if (!here)
        startup_error(STATUS_USAGE, "cannot find the working folder: %m");
    char *path = text_format("%s%s%s", here, folder ? "/" : "", folder ? folder : "");
    free(here);
    return path;
}

static void add_host_names(struct app_context *application, const char *names)
{
    size_t length = application->hosts ? strlen(application->hosts) : 0, added = 1 + strlen(names) + 1;
    application->hosts = memory_resize(application->hosts, length + added, 1);
    snprintf(application->hosts + length, added, ",%s", names);
}

static void apply(int action, const char *flag, struct command_line *options, int argc, char **argv)
{
    struct app_context *application = &options->plan.applications[options->plan.count - 1];
    switch (action) {
    case SET_COUNT:
        application->count = count_from(optarg, flag);
        break;
    case SET_FOLDER:
        application->folder = absolute(optarg);
        break;
    case SET_PATH:
        application->search_path = memory_copy_string(optarg);
        break;
    case EXPORT:
    case SET_GLOBAL_VARIABLE:
    case SET_VARIABLE:
        set_variable(action == SET_VARIABLE ? application : NULL, argc, argv, action != EXPORT);
        break;
    case ADD_HOSTS:
        add_host_names(application, optarg);
        break;
    case ADD_HOST_FILE:
        require(host_list_add_file(&options->hosts, optarg));
        has_host_file = true;
        break;
    case SET_PER_HOST:
        options->mapping.per_host = count_from(optarg, flag);
        break;
    case SET_MAPPING:
        set_mapping(options, optarg);
        break;
    case SET_UNIVERSE:
        options->universe_size = count_from(optarg, flag);
        break;
    case SPLIT_MACHINE:
        virtual_host_count = bounded_count_from(optarg, flag, VIRTUAL_HOST_LIMIT);
        apply_setting(setting_find("launcher"), "fork", flag);
        break;
    case SET_RECOVERY:
        if (strcmp(optarg, "ulfm") != 0 && strcmp(optarg, "mpi") != 0 && strcmp(optarg, "no") != 0)
            startup_error(STATUS_USAGE, "bad value '%s' for %s: expected ulfm, mpi or no", optarg, flag);
        apply_setting(setting_find("on-failure"), optarg[0] == 'n' ? "abort" : "continue", flag);
        break;
    case KEEP_SURVIVORS:
        apply_setting(setting_find("on-failure"), "continue", flag);
        break;
    case SWEEP:
        options->sweeps = true;
        break;
    case ASK_WHERE:
        options->where_pid = (pid_t)bounded_count_from(optarg, flag, INT_MAX);
        break;
    case SHOW_HELP:
        show_help();
    case SHOW_VERSION:
        puts("mpiexec (Exeunt) " EXEUNT_VERSION);
        exit(EXIT_SUCCESS);
    case IGNORE:
        break;
    default:
        apply_setting(&setting_table[action - FIRST_SETTING], optarg ? optarg : "yes", flag);
    }
}

static struct option *list_options(void)
{
    struct option *list = memory_zeroed(array_length(flags) + setting_count + 1, sizeof *list);
    struct option *next = list;
    for (const struct flag *flag = flags; flag < flags + array_length(flags); flag++)
        *next++ = (struct option){.name = flag->name,
                                  .has_arg = flag->argument ? required_argument : no_argument,
                                  .val = (int)flag->action};
    for (size_t i = 0; i < setting_count; i++)
        *next++ = (struct option){.name = setting_table[i].flag,
                                  .has_arg = setting_table[i].type == SETTING_SWITCH ? no_argument
                                                                                     : required_argument,
                                  .val = FIRST_SETTING + (int)i};
    return list;
}

static _Noreturn void refuse_option(const char *word, const struct option *list)
{
    struct suggestion suggestion = {.typed = word + strspn(word, "-")};
    for (; list->name; list++)
        if (strlen(list->name) > 2)
            suggestion_consider(&suggestion, list->name);
    if (suggestion.nearest)
        startup_error(STATUS_USAGE, "unknown option %s; did you mean --%s?", word, suggestion.nearest);
    startup_error(STATUS_USAGE, "unknown option %s; see mpiexec --help", word);
}

/* Reads one program and the options before it. Returns how many words they were, with the first. */
static int read_application(int argc, char **argv, const struct option *list, struct command_line *options)
{
    launch_plan_add(&options->plan);
    optind = opterr = 0;
    for (int at = 1, index = 0, action; (action = getopt_long_only(argc, argv, "+:", list, &index)) != -1;
         at = optind) {
        const char *name = argv[at] + strspn(argv[at], "-");
        if (action == ':')
            startup_error(STATUS_USAGE, "%s needs a value", argv[at]);
        /* An abbreviation could come to mean another option in a later release. */
        if (action == '?' || strcspn(name, "=") != strlen(list[index].name))
            refuse_option(argv[at], list);
        if (action == READ_PLAN) {
            read_plan(options, optarg);
            return argc;
        }
        apply(action, argv[at], options, argc, argv);
    }
    struct app_context *application = &options->plan.applications[options->plan.count - 1];
    for (; optind < argc && strcmp(argv[optind], ":") != 0; optind++)
        string_list_add(&application->command, argv[optind]);
    if (!application->command.count && !options->sweeps && !options->where_pid)
        startup_error(STATUS_USAGE, "no program is given; see mpiexec --help");
    return optind;
}

static void add_this_machine(struct host_list *hosts)
{
    cpu_set_t allowed;
    bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    host_list_add_this_machine(hosts, is_known ? (unsigned)CPU_COUNT(&allowed) : 1);
}

static void choose_hosts(struct command_line *options)
{
    struct launch_plan *plan = &options->plan;
    unsigned per_host =
        virtual_host_count
            ? (unsigned)((launch_plan_size(plan) + virtual_host_count - 1) / virtual_host_count)
            : 0;
    for (unsigned i = 0; i < virtual_host_count; i++) {
        char entry[40];
        snprintf(entry, sizeof entry, "host%u:%u", i, per_host ? per_host : 1);
        require(host_list_add_names(&options->hosts, entry));
    }
    for (size_t i = 0; i < plan->count && !has_host_file && !virtual_host_count; i++)
        if (plan->applications[i].hosts)
            require(host_list_add_names(&options->hosts, plan->applications[i].hosts));
    if (!options->hosts.count && getenv("SLURM_JOB_NODELIST") && strcmp(settings.launcher, "fork") != 0)
        require(host_list_add_slurm_allocation(&options->hosts));
    if (!options->hosts.count)
        add_this_machine(&options->hosts);
}

static unsigned count_all_slots(const struct host_list *hosts, unsigned per_host)
{
    uint64_t slots = per_host ? (uint64_t)per_host * hosts->count : host_list_count_slots(hosts);
    if (slots > WORLD_SIZE_LIMIT)
        startup_error(STATUS_USAGE, "a job has at most %d ranks, and the hosts have more slots; use -n",
                      WORLD_SIZE_LIMIT);
    return (unsigned)slots;
}

void command_line_parse(int argc, char **argv, struct command_line *options)
{
    char problem[SETTINGS_PROBLEM_BYTES];
    const char *timeout = getenv("MPIEXEC_TIMEOUT");
    if (!settings_load(problem))
        startup_error(STATUS_USAGE, "%s", problem);
    if (timeout && timeout[0] && !getenv("EXEUNT_TIMEOUT"))
        apply_setting(setting_find("timeout"), timeout, "MPIEXEC_TIMEOUT");
    struct option *list = list_options();
    for (int done = 0; done < argc || !options->plan.count;)
        done += read_application(argc - done, argv + done, list, options);
    free(list);
    /* Its value is in the same word or in the next. */
    if (options->where_pid && argc > (strchr(argv[1], '=') ? 2 : 3))
        startup_error(STATUS_USAGE, "--where asks a running job, and goes with no program or other option");
    if (options->sweeps || options->where_pid)
        return;
    choose_hosts(options);
    for (size_t i = 0; i < options->plan.count; i++) {
        struct app_context *application = &options->plan.applications[i];
        unsigned per_host = spreads ? 0 : options->mapping.per_host;
        if (!application->folder)
            application->folder = absolute(NULL);
        if (!application->count)
            application->count = options->plan.count > 1 ? 1 : count_all_slots(&options->hosts, per_host);
    }
    if (launch_plan_size(&options->plan) > WORLD_SIZE_LIMIT)
        startup_error(STATUS_USAGE, "a job has at most %d ranks", WORLD_SIZE_LIMIT);
}
