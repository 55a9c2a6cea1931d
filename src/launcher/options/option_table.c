#include "launcher/options/option_table.h"

#include "launcher/options/binding_options.h"
#include "launcher/options/config_file.h"
#include "launcher/options/cpu_bind_options.h"
#include "launcher/options/environment_options.h"
#include "launcher/options/help.h"
#include "launcher/options/host_options.h"
#include "launcher/options/job_options.h"
#include "launcher/options/launcher_options.h"
#include "launcher/options/mapping_options.h"
#include "launcher/options/mca_options.h"
#include "launcher/options/program_options.h"
#include "launcher/options/restart_options.h"
#include "launcher/options/stdio_options.h"
#include "launcher/options/verbose_option.h"

#define REFUSED(names, advice)                   \
    {                                            \
        names, option_refuse, .detail = (advice) \
    }

// clang-format off
const struct option_row option_table[] = {
    /* One program */
    {"n|np|c", program_option_count, "N", .help = "how many ranks run the program; one for each slot if not given"},
    {"wdir|wd", program_option_folder, "FOLDER", .help = "where the program runs"},
    {"path", program_option_path, "FOLDERS", .help = "where to look for the program before PATH"},
    {"configfile|app", config_file_option, "FILE", .help = "a file with the options and words of one program on each line"},

    /* The environment */
    {"x|set-env", environment_option_export, "NAME[=VALUE]",
     .help = "set a variable for every rank; given again for a later program, for that one"},
    {"genv", environment_option_set_for_job, "NAME VALUE", .help = "set a variable for every rank"},
    {"env", environment_option_set_for_program, "NAME VALUE", .help = "set a variable for this program's ranks"},
    {"genvlist", environment_option_forward_for_job, "A,B", .help = "send only these variables to other hosts",
     .detail = "named"},
    {"genvnone", environment_option_forward_for_job, .detail = "named"},
    {"genvall", environment_option_forward_for_job, .detail = "all"},
    {"envlist", environment_option_forward_for_program, "A,B", .help = "the same for this program", .detail = "named"},
    {"envnone", environment_option_forward_for_program, .detail = "named"},
    {"envall", environment_option_forward_for_program, .detail = "all"},
    {"prefix", environment_option_prefix, "FOLDER", .help = "put its bin and lib first in the ranks' search paths"},
    {"mca|gmca|omca|gomca", mca_option, "NAME VALUE",
     .help = "a parameter of Open MPI; those that mean nothing here get one warning", .detail = "OMPI_MCA_"},
    {"prtemca", mca_option, "NAME VALUE", .detail = "PRTE_MCA_"},
    {"pmixmca|gpmixmca", mca_option, "NAME VALUE", .detail = "PMIX_MCA_"},

    /* The standard streams */
    {"stdin", stdio_option_input, "RANK|all|none", .help = "who gets the standard input (default: 0)"},
    {"l|prepend-rank|label", option_alias_of_setting, .help = "the same as --tag-output", .detail = "tag-output"},
    {"timestamp-output", stdio_option_timestamps, .help = "start each line of output with the time"},
    {"prepend-pattern", stdio_option_prefix, "PATTERN", .help = "start each line with this, such as '%h:%r '"},
    {"merge-stderr-to-stdout", stdio_option_merge, .help = "give each rank one stream for its output and errors"},
    {"outfile-pattern|outfile", stdio_option_output_file, "PATTERN", .help = "write output to files, such as out.%r"},
    {"errfile-pattern|errfile", stdio_option_error_file, "PATTERN", .help = "the same for errors"},
    {"output-filename|output-directory", stdio_option_output_folder, "FOLDER",
     .help = "copy each rank's streams to FOLDER/1/rank.N/stdout and stderr"},
    {"output", stdio_option_output_list, "LIST", .help = NULL},
    {"ordered-output|line-buffer", option_is_default, .help = NULL},

    /* Reaching other hosts */
    {"launcher|bootstrap", launcher_option_kind, "KIND", .help = NULL},
    {"launcher-exec|bootstrap-exec|rsh|r", launcher_option_program, "PROGRAM", .help = NULL},
    {"iface", option_alias_of_setting, "NAME", .detail = "interface"},
    {"disable-x|noprefix|hetero-nodes|enable-hostname-propagation", option_is_default, .help = NULL},

    /* Hosts and placement */
    {"host|hosts|H", host_option_names, "A,B:SLOTS", .help = "the hosts"},
    {"hostfile|machinefile|f", host_option_file, "FILE", .help = "a file of hosts"},
    {"virtual-hosts", host_option_virtual_hosts, "N",
     .help = "split this machine into N hosts, which talk over libfabric"},
    {"ppn|npernode|N|perhost|grr", mapping_option_per_host, "N",
     .help = "how many ranks go to a host before the next gets any"},
    {"map-by", mapping_option_map_by, "[ppr:N:]UNIT[:PE=N]",
     .help = "how ranks are dealt to slot (the default), node, socket, numa, l3cache, core and so on"},
    {"rank-by", mapping_option_rank_by, "slot|node|fill|span", .help = "the order in which they are numbered"},
    {"rankfile|rf", mapping_option_rank_file, "FILE", .help = "the host and the CPUs of each rank"},
    {"cpus-per-task|cpus-per-rank|cpus-per-proc", mapping_option_modifier, "N", .help = "the same as PE=N",
     .detail = ":PE="},
    {"cpu-set|cpu-list", mapping_option_modifier, "CPUS", .help = "use only these CPUs of each host",
     .detail = ":PE-LIST="},
    {"report-bindings|display-map", binding_option_report, .help = "print each rank's host and processors"},
    {"display", binding_option_display, "map|bindings", .help = NULL},
    {"npersocket", mapping_option_per_socket, "N", .help = NULL},
    {"pernode", mapping_option_map_by, .detail = "ppr:1:node"},
    {"bynode|rr", mapping_option_map_by, .detail = "node"},
    {"byslot", mapping_option_map_by, .detail = "slot"},
    {"bycore", mapping_option_map_by, .detail = "core"},
    {"bysocket", mapping_option_map_by, .detail = "socket"},
    {"use-hwthread-cpus", mapping_option_map_by, .detail = ":HWTCPUS"},
    {"oversubscribe", mapping_option_map_by, .detail = ":OVERSUBSCRIBE"},
    {"nooversubscribe", mapping_option_map_by, .detail = ":NOOVERSUBSCRIBE"},
    {"nolocal", mapping_option_map_by, .detail = ":NOLOCAL"},
    {"bind-to-core", option_alias_of_setting, .detail = "bind-to=core"},
    {"bind-to-socket", option_alias_of_setting, .detail = "bind-to=socket"},
    {"bind-to-none", option_alias_of_setting, .detail = "bind-to=none"},
    {"cpu-bind", cpu_bind_option_kind, "depth|list:CPUS:...", .help = NULL},
    {"depth|d", cpu_bind_option_depth, "N", .help = NULL},
    {"binding", option_refuse, "TEXT", .detail = "use --bind-to and --map-by"},
    {"membind", option_refuse, "TEXT", .detail = "run the program under numactl"},
    {"rmk", option_refuse, "NAME", .detail = "mpiexec finds an allocation of Slurm, PBS, LSF or Grid Engine itself"},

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
    {"enable-recovery", option_alias_of_setting, .detail = "on-failure=continue"},
    {"enable-auto-cleanup|disable-recovery", option_alias_of_setting, .detail = "on-failure=abort"},
    {"allow-run-as-root|get-stack-traces|report-state-on-timeout", option_is_default, .help = NULL},
    {"v|verbose", verbose_option, .help = "first print the settings, the hosts and the programs"},
    {"q|quiet", option_quiet, .help = "give no warning about options that have no effect"},
    {"plan-on-input", job_option_plan_on_input, "PARENT_PID", .help = NULL},

    /* In place of a job */
    {"sweep", job_option_sweep, .help = "remove what this user's ended jobs had registered on this host, and exit"},
    {"where", job_option_where, "PID",
     .help = "show where each rank of the job of that mpiexec is, and leave it running"},
    {"help|h", help_option_usage, .help = "show this text"},
    {"version|V", help_option_version, .help = "show the version"},

    /* Options of Open MPI, Hydra and Intel MPI that have no equal here */
    REFUSED("info", "run exeunt-info"),
    REFUSED("debug|debug-devel|debug-daemons|debug-daemons-file|leave-session-attached|show-progress",
            "use -v, or --events FILE for a log of the job"),
    REFUSED("print-all-exitcodes|report-child-jobs-separately|output-proctable|report-events",
            "the verdict names the cause of a failure, and --events FILE has each rank's host, pid and status"),
    REFUSED("report-pid|report-uri", "start mpiexec with &, and take the shell's $!"),
    REFUSED("xterm|gdb|gdba|idb|tv|tva|debugger|stop-on-exec|stop-in-init|stop-in-app|enable-x",
            "start the debugger as the program, as in -x DISPLAY xterm -e gdb PROGRAM, or use --where PID"),
    REFUSED("gtool|gtoolfile|aps|mps", "start the tool as the program, for some ranks only with a colon"),
    REFUSED("check_mpi|check-mpi", "use --check"),
    REFUSED("trace|t|trace-pt2pt|trace-collectives|trace-imbalance|profile", "use --events FILE --trace-calls"),
    REFUSED("xml|xml-file|parsable|parseable", "use --tag-output, or --events FILE for a log in JSON"),
    REFUSED("output-from", "use -outfile-pattern out.%r for a file for each rank"),
    REFUSED("stream-buffering", "an MPI program's output is line-buffered; for others start it with stdbuf"),
    REFUSED("s|preload-binary|preload-files|preload-files-dest-dir|hybrid-hosts|transfer",
            "copy the files to the same path on each host first; for Intel MPI's -s use --stdin"),
    REFUSED("gwdir|set-cwd-to-session-dir", "give each program -wdir FOLDER"),
    REFUSED("gpath", "give each program -path FOLDERS"),
    REFUSED("envexcl|genvexcl|envuser|genvuser|unset-env", "start mpiexec with env -u NAME, or use -genvlist"),
    REFUSED("prepend-env|append-env", "use -x NAME=VALUE:$NAME"),
    REFUSED("forward-environment|fwd-environment", "the environment goes to every host anyway, unless -genvnone is given"),
    REFUSED("tune|am|amca", "Exeunt needs no file of tuning parameters; exeunt-info lists its settings"),
    REFUSED("IB|ib|RDMA|rdma|DAPL|dapl|MXM|mxm|PSM|psm|PSM2|psm2|OFI|ofi|TCP|tcp",
            "FI_PROVIDER picks the network, and exeunt-info lists this host's providers"),
    REFUSED("localhost|disable-hostname-propagation", "use --interface NAME|NETWORK, or ifhn= in the host file"),
    REFUSED("launch-agent|bootstrap-exec-args|launcher-exec-args", "use --launcher 'COMMAND ARGUMENT...'"),
    REFUSED("default-hostfile|add-host|add-hostfile", "use -hostfile FILE or -host A,B"),
    REFUSED("nameserver|ompi-server|dvm|hnp", "MPI_Publish_name works within a job; between jobs pass the port's name in a file"),
    REFUSED("tmpdir", "Exeunt has no session folder, and --journal-dir FOLDER moves its only files"),
    REFUSED("forward-signals", "signals are passed on anyway; see also --warn-signal"),
    REFUSED("spawn-timeout", "use --launch-timeout TIME"),
    REFUSED("continuous|runtime-options|rtos", "use --on-failure abort|continue|restart, and --timeout TIME"),
    REFUSED("do-not-launch", "try the placement with --launcher fork -v and the program true"),
    REFUSED("g|gpus-per-proc|gpu-subdevs-per-proc", "pick each rank's GPU in a wrapper, by EXEUNT_LOCAL_RANK"),
    REFUSED("soft|arch|file", "give -n, -host or -configfile"),
    REFUSED("pmi-port|pmi_args|demux|topolib|personality|memory-alloc-kinds|pset|max-vm-size",
            "leave it out, since Exeunt has nothing for it to choose"),
};
// clang-format on
const size_t option_table_count = array_length(option_table);
