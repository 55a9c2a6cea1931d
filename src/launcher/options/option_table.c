#include "launcher/options/option_table.h"

#include "launcher/options/environment_options.h"
#include "launcher/options/help.h"
#include "launcher/options/host_options.h"
#include "launcher/options/job_options.h"
#include "launcher/options/program_options.h"
#include "launcher/options/restart_options.h"

// clang-format off
const struct option_row option_table[] = {
    /* One program */
    {"n|np", program_option_count, "N", .help = "how many ranks run the program; one for each slot if not given"},
    {"wdir", program_option_folder, "FOLDER", .help = "where the program runs"},
    {"path", program_option_path, "FOLDERS", .help = "where to look for the program before PATH"},

    /* The environment */
    {"x", environment_option_export, "NAME[=VALUE]", .help = "set a variable for every rank"},
    {"genv", environment_option_set_for_job, "NAME VALUE", .help = "set a variable for every rank"},
    {"env", environment_option_set_for_program, "NAME VALUE", .help = "set a variable for this program's ranks"},

    /* Hosts and placement */
    {"host|hosts|H", host_option_names, "A,B:SLOTS", .help = "the hosts"},
    {"hostfile|machinefile|f", host_option_file, "FILE", .help = "a file of hosts"},
    {"ppn|npernode", host_option_per_host, "N", .help = "how many ranks go to a host before the next gets any"},
    {"map-by", host_option_map_by, "node|slot|ppr:N:node", .help = "how ranks are dealt to hosts (default: slot)"},
    {"virtual-hosts", host_option_virtual_hosts, "N",
     .help = "split this machine into N hosts, which talk over libfabric"},
    {"oversubscribe", option_is_default, .help = NULL},

    /* The job */
    {"usize", job_option_universe_size, "N",
     .help = "the value of MPI_UNIVERSE_SIZE (default: the slots, or the ranks if more)"},
    {"max-restarts", restart_option_max_restarts, "N",
     .help = "how often --on-failure restart starts the job again with no new checkpoint (default 3)"},
    {"spare-hosts", restart_option_spare_hosts, "N",
     .help = "hold back the last N hosts, for the ranks of hosts that are lost"},
    {"with-ft", job_option_with_ft, "ulfm|mpi|no", .help = "Open MPI's name for --on-failure"},
    {"disable-auto-cleanup", option_alias_of_setting, .help = "MPICH's name for --on-failure continue",
     .detail = "on-failure=continue"},
    {"allow-run-as-root", option_is_default, .help = NULL},
    {"plan-on-input", job_option_plan_on_input, "PARENT_PID", .help = NULL},

    /* In place of a job */
    {"sweep", job_option_sweep, .help = "remove what this user's ended jobs had registered on this host, and exit"},
    {"where", job_option_where, "PID",
     .help = "show where each rank of the job of that mpiexec is, and leave it running"},
    {"help|h", help_option_usage, .help = "show this text"},
    {"version", help_option_version, .help = "show the version"},
};
// clang-format on
const size_t option_table_count = array_length(option_table);
