#include "launcher/options/mca_options.h"

#include "base/listen_address.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/slurm_config.h"
#include "launcher/common/text.h"
#include "launcher/options/option_reader.h"

#include <stdlib.h>
#include <string.h>

/* One occurrence. Those that depend on other options are kept until the end. */
struct parameter {
    const char *name, *value;
};

static struct parameter data_interface, control_interface, ssh_program, ssh_arguments;
static struct string_list passed_over;

static void pass_over(const char *name)
{
    for (size_t i = 0; i < passed_over.count; i++)
        if (strcmp(passed_over.items[i], name) == 0)
            return;
    string_list_add(&passed_over, name);
}

static bool is_true(const struct option_use *use)
{
    static const char *const words[] = {"0",   "1",        "false",   "true", "no",
                                        "yes", "disabled", "enabled", "f",    "t"};
    for (size_t i = 0; i < array_length(words); i++)
        if (strcasecmp(words[i], use->value) == 0)
            return i % 2;
    option_bad_value(use, "0, 1, false or true");
}

/* These get the parameter's name in `use->name`, and the detail of its translation. */

static void as_option(struct option_use *use)
{
    option_reader_apply(use, use->detail, use->value);
}

static void as_switch(struct option_use *use)
{
    if (is_true(use))
        option_reader_apply(use, use->detail, NULL);
}

static void as_variable_list(struct option_use *use)
{
    char *rest = NULL, *list = memory_copy_string(use->value);
    for (const char *item = strtok_r(list, ";", &rest); item; item = strtok_r(NULL, ";", &rest))
        option_reader_apply(use, "x", item);
    free(list);
}

static void as_launcher(struct option_use *use)
{
    if (strcmp(use->value, "rsh") == 0 || strcmp(use->value, "ssh") == 0)
        option_reader_apply(use, "launcher", "ssh");
    else if (strcmp(use->value, "slurm") == 0)
        option_reader_apply(use, "launcher", "srun");
    else
        pass_over(use->name);
}

static void keep(struct parameter *kept, const char *name, const char *value)
{
    if (kept->name && strcmp(kept->value, value) != 0)
        pass_over(kept->name);
    *kept = (struct parameter){name, value};
}

static void as_data_interface(struct option_use *use)
{
    keep(&data_interface, use->name, text_format("%s%s", use->detail, use->value));
}

static void as_control_interface(struct option_use *use)
{
    keep(&control_interface, use->name, text_format("%s%s", use->detail, use->value));
}

/* Of alternatives such as "ssh : rsh", the first is taken. */
static void as_ssh_program(struct option_use *use)
{
    size_t length = strcspn(use->value, ":");
    while (length && use->value[length - 1] == ' ')
        length--;
    keep(&ssh_program, use->name, text_format("%.*s", (int)length, use->value));
}

static void as_ssh_arguments(struct option_use *use)
{
    keep(&ssh_arguments, use->name, use->value);
}

static const struct translation {
    const char *name;
    void (*translate)(struct option_use *use);
    const char *detail;
} translations[] = {
    {"btl_tcp_if_include", as_data_interface, ""},
    {"btl_tcp_if_exclude", as_data_interface, "^"},
    {"oob_tcp_if_include", as_control_interface, ""},
    {"oob_tcp_if_exclude", as_control_interface, "^"},
    {"prte_if_include", as_control_interface, ""},
    {"prte_if_exclude", as_control_interface, "^"},
    {"plm", as_launcher, NULL},
    {"plm_rsh_agent", as_ssh_program, NULL},
    {"plm_ssh_agent", as_ssh_program, NULL},
    {"orte_rsh_agent", as_ssh_program, NULL},
    {"plm_rsh_args", as_ssh_arguments, NULL},
    {"plm_ssh_args", as_ssh_arguments, NULL},
    {"rmaps_base_mapping_policy", as_option, "map-by"},
    {"rmaps_default_mapping_policy", as_option, "map-by"},
    {"rmaps_base_ranking_policy", as_option, "rank-by"},
    {"rmaps_default_ranking_policy", as_option, "rank-by"},
    {"hwloc_base_report_bindings", as_switch, "report-bindings"},
    {"hwloc_base_use_hwthreads_as_cpus", as_switch, "use-hwthread-cpus"},
    {"hwloc_base_binding_policy", as_option, "bind-to"},
    {"hwloc_default_binding_policy", as_option, "bind-to"},
    {"rmaps_base_oversubscribe", as_switch, "oversubscribe"},
    {"mpi_ft_enable", as_switch, "enable-recovery"},
    {"orte_enable_recovery", as_switch, "enable-recovery"},
    {"orte_tag_output", as_switch, "tag-output"},
    {"orte_timestamp_output", as_switch, "timestamp-output"},
    {"orte_output_filename", as_option, "output-filename"},
    {"mca_base_env_list", as_variable_list, NULL},
};

void mca_option(struct option_use *use)
{
    const char *name = use->value, *value = option_take_word(use);
    if (!name[0] || strchr(name, '='))
        option_bad_value(use, "a name, and its value in the next word");
    char *assignment = text_format("%s%s=%s", use->detail, name, value);
    option_reader_apply(use, "x", assignment);
    free(assignment);
    for (const struct translation *row = translations; row < translations + array_length(translations);
         row++) {
        if (strcmp(row->name, name) != 0)
            continue;
        struct option_use parameter = *use;
        parameter.name = name;
        parameter.value = value;
        parameter.detail = row->detail;
        row->translate(&parameter);
        return;
    }
    pass_over(name);
}

/* Open MPI runs a job on one host whatever its interfaces are, so a script for a cluster works on a laptop.
 */
static void apply_interface(struct parameter parameter, const struct host_list *hosts)
{
    char address[ADDRESS_TEXT_BYTES];
    if (!parameter.name || strcmp(parameter.value, settings.interface) == 0)
        return;
    bool is_on_this_host = hosts->count == 1 && host_is_this_machine(hosts->entries[0].name);
    if (settings.interface[0] || (is_on_this_host && listen_address_choose(parameter.value, address) != 0))
        pass_over(parameter.name);
    else
        option_set_setting("interface", parameter.value, parameter.name);
}

/* In a Slurm allocation Open MPI does not use ssh either, unless it is told to. */
static void apply_ssh_command(void)
{
    bool uses_ssh = settings.launcher[0] ? strcmp(settings.launcher, "ssh") == 0 : !slurm_is_present();
    if (!uses_ssh && ssh_program.name)
        pass_over(ssh_program.name);
    if (!uses_ssh && ssh_arguments.name)
        pass_over(ssh_arguments.name);
    if (!uses_ssh || (!ssh_program.name && !ssh_arguments.name))
        return;
    char *command = text_format("%s %s", ssh_program.name ? ssh_program.value : "ssh -x -T -o BatchMode=yes",
                                ssh_arguments.name ? ssh_arguments.value : "");
    option_set_setting("launcher", command, "--mca");
    free(command);
}

void mca_options_finish(const struct command_line *options)
{
    apply_interface(data_interface, &options->hosts);
    apply_interface(control_interface, &options->hosts);
    apply_ssh_command();
    if (!passed_over.count)
        return;
    char *names = string_list_join(&passed_over, ", ");
    option_warn("these MCA parameters have no effect on Exeunt here: %s", names);
    free(names);
}
