#include "base/settings.h"

#include "base/clock.h"
#include "base/compiler.h"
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
#define FIELD(name) offsetof(struct settings, name)
/* In pairs, so that an odd index means on. */
#define SWITCH_CHOICES "no|yes|0|1|off|on|false|true"

struct settings settings;
struct collective_thresholds default_collective_thresholds;

const struct setting setting_table[] = {
    {.flag = "on-failure",
     .variable = "EXEUNT_ON_FAILURE",
     .type = SETTING_CHOICE,
     .offset = FIELD(on_failure),
     .default_text = "abort",
     .argument = "abort|continue|restart",
     .help = "whether a failure ends the job, gives the survivors ULFM errors, or starts every rank again"},
    {.flag = "failure-timeout",
     .variable = "EXEUNT_FAILURE_TIMEOUT",
     .type = SETTING_LIMIT,
     .offset = FIELD(failure_timeout),
     .default_text = "5s",
     .argument = "TIME|off",
     .help = "how long a rank or host may be silent before it has failed"},
    {.flag = "on-deadlock",
     .variable = "EXEUNT_ON_DEADLOCK",
     .type = SETTING_CHOICE,
     .offset = FIELD(on_deadlock),
     .default_text = "abort",
     .argument = "abort|warn|off",
     .help = "whether a deadlock terminates the job, is only reported, or is not looked for"},
    {.flag = "on-singleton",
     .variable = "EXEUNT_ON_SINGLETON",
     .type = SETTING_CHOICE,
     .offset = FIELD(on_singleton),
     .default_text = "warn",
     .argument = "abort|warn|off",
     .help = "whether one of several processes that cannot join the others fails, says so, or runs alone in "
             "silence"},
    {.flag = "successive-programs",
     .variable = "EXEUNT_SUCCESSIVE_PROGRAMS",
     .type = SETTING_SWITCH,
     .offset = FIELD(successive_programs),
     .default_text = "no",
     .argument = SWITCH_CHOICES,
     .help = "run each MPI program of a rank's script on all the ranks, not only the first"},
    {.flag = "quit-grace",
     .variable = "EXEUNT_QUIT_GRACE",
     .type = SETTING_DURATION,
     .offset = FIELD(quit_grace),
     .default_text = "30s",
     .argument = "TIME",
     .help = "how long a rank that calls MPIX_Quit has for its exit handlers"},
    {.flag = "quit-handlers",
     .variable = "EXEUNT_QUIT_HANDLERS",
     .type = SETTING_CHOICE,
     .offset = FIELD(quit_handlers),
     .default_text = "continue",
     .argument = "continue|abandon",
     .help = "what a quitter's exit handler does at a call that needs a terminated rank"},
    {.flag = "grace",
     .variable = "EXEUNT_GRACE",
     .type = SETTING_DURATION,
     .offset = FIELD(grace),
     .default_text = "2s",
     .argument = "TIME",
     .help = "how long a rank that is being ended has for its termination or signal handler; under Slurm the "
             "default follows KillWait"},
    {.flag = "warn-signal",
     .variable = "EXEUNT_WARN_SIGNAL",
     .type = SETTING_SIGNALS,
     .offset = FIELD(warn_signals),
     .default_text = "",
     .argument = "SIGNAL,...",
     .help = "signals that end nothing, and that MPIX_Termination_pending reports"},
    {.flag = "timeout",
     .variable = "EXEUNT_TIMEOUT",
     .type = SETTING_LIMIT,
     .offset = FIELD(timeout),
     .default_text = "off",
     .argument = "TIME|off",
     .help = "how long mpiexec lets the job run"},
    {.flag = "launch-timeout",
     .variable = "EXEUNT_LAUNCH_TIMEOUT",
     .type = SETTING_LIMIT,
     .offset = FIELD(launch_timeout),
     .default_text = "30s",
     .argument = "TIME|off",
     .help = "how long mpiexec waits for its agent on another host"},
    {.flag = "connect-timeout",
     .variable = "EXEUNT_CONNECT_TIMEOUT",
     .type = SETTING_LIMIT,
     .offset = FIELD(connect_timeout),
     .default_text = "10m",
     .argument = "TIME|off",
     .help = "how long MPI_Comm_connect waits for the port's owner to accept"},
    {.flag = "abi",
     .variable = "EXEUNT_ABI",
     .type = SETTING_CHOICE,
     .offset = FIELD(abi),
     .default_text = "auto",
     .argument = "auto|mpich|off",
     .help =
         "whether programs that were built with MPICH run on Exeunt: if mpiexec sees it, always, or never"},
    {.flag = "transport",
     .variable = "EXEUNT_TRANSPORT",
     .type = SETTING_CHOICE,
     .offset = FIELD(transport),
     .default_text = "auto",
     .argument = "auto|ofi",
     .help = "auto uses shared memory within a host; ofi sends everything through libfabric"},
    {.flag = "shm-eager-limit",
     .variable = "EXEUNT_SHM_EAGER_LIMIT",
     .type = SETTING_COUNT,
     .offset = FIELD(shm_eager_limit),
     .default_text = "65536",
     .argument = "BYTES",
     .help = "the longest message that is sent within a host before its receive is posted"},
    {.flag = "shm-oversubscribed-eager-limit",
     .variable = "EXEUNT_SHM_OVERSUBSCRIBED_EAGER_LIMIT",
     .type = SETTING_COUNT,
     .offset = FIELD(shm_oversubscribed_eager_limit),
     .default_text = "32768",
     .argument = "BYTES",
     .help = "the same on a host that has more ranks than processors"},
    {.flag = "shm-split-copy",
     .variable = "EXEUNT_SHM_SPLIT_COPY",
     .type = SETTING_COUNT,
     .offset = FIELD(shm_split_copy),
     .default_text = "49152",
     .argument = "BYTES",
     .help = "from which size a waiting sender copies half of a message that is not eager"},
    {.flag = "shm-polled-peers",
     .variable = "EXEUNT_SHM_POLLED_PEERS",
     .type = SETTING_COUNT,
     .offset = FIELD(shm_polled_peers),
     .default_text = "32",
     .argument = "N",
     .help = "how many busy peers of its host a rank polls; the others ring its doorbell"},
    {.flag = "shm-far-core-time",
     .variable = "EXEUNT_SHM_FAR_CORE_TIME",
     .type = SETTING_DURATION,
     .offset = FIELD(shm_far_core_time),
     .default_text = "0.085us",
     .argument = "TIME",
     .help = "a core from which a cache line takes longer is sent payloads past the caches"},
    {.flag = "spin-time",
     .variable = "EXEUNT_SPIN_TIME",
     .type = SETTING_DURATION,
     .offset = FIELD(spin_time),
     .default_text = "10us",
     .argument = "TIME",
     .help = "how long an idle wait polls before it yields, if each rank has a processor"},
    {.flag = "yield-time",
     .variable = "EXEUNT_YIELD_TIME",
     .type = SETTING_DURATION,
     .offset = FIELD(yield_time),
     .default_text = "5ms",
     .argument = "TIME",
     .help = "how long an idle wait yields before it sleeps"},
    {.flag = "oversubscribed-yield-time",
     .variable = "EXEUNT_OVERSUBSCRIBED_YIELD_TIME",
     .type = SETTING_DURATION,
     .offset = FIELD(oversubscribed_yield_time),
     .default_text = "1ms",
     .argument = "TIME",
     .help = "the same on a host that has more ranks than processors"},
    {.flag = "report-fabric",
     .variable = "EXEUNT_REPORT_FABRIC",
     .type = SETTING_SWITCH,
     .offset = FIELD(report_fabric),
     .default_text = "no",
     .argument = SWITCH_CHOICES,
     .help = "say which provider and network the job uses, and why"},
    {.flag = "interface",
     .variable = "EXEUNT_INTERFACE",
     .type = SETTING_TEXT,
     .offset = FIELD(interface),
     .default_text = "",
     .argument = "NAME|NETWORK",
     .help = "the network between hosts, such as eth1 or 10.1.0.0/16"},
    {.flag = "provider",
     .variable = "EXEUNT_PROVIDER",
     .type = SETTING_TEXT,
     .offset = FIELD(provider),
     .default_text = "",
     .argument = "NAME",
     .help = "libfabric's provider, such as tcp or verbs"},
    {.flag = "window-message-threshold",
     .variable = "EXEUNT_WINDOW_MESSAGE_THRESHOLD",
     .type = SETTING_COUNT,
     .offset = FIELD(window_message_threshold),
     .default_text = "8192",
     .argument = "BYTES",
     .help = "the length from which the data of a one-sided operation travel as a message of their own"},
    {.flag = "file-background-threshold",
     .variable = "EXEUNT_FILE_BACKGROUND_THRESHOLD",
     .type = SETTING_COUNT,
     .offset = FIELD(file_background_threshold),
     .default_text = "524288",
     .argument = "BYTES",
     .help = "the length from which a nonblocking access to a local file goes on in the background"},
    {.flag = "window-table-limit",
     .variable = "EXEUNT_WINDOW_TABLE_LIMIT",
     .type = SETTING_COUNT,
     .offset = FIELD(window_table_limit),
     .default_text = "1024",
     .argument = "N",
     .help = "up to how many members a window lists their differing sizes at every rank"},
    {.flag = "finalize",
     .variable = "EXEUNT_FINALIZE",
     .type = SETTING_CHOICE,
     .offset = FIELD(finalize),
     .default_text = "connected",
     .argument = "connected|world",
     .help = "whom MPI_Finalize waits for"},
    {.flag = "initial-errhandler",
     .variable = "EXEUNT_INITIAL_ERRHANDLER",
     .type = SETTING_CHOICE,
     .offset = FIELD(initial_errhandler),
     .default_text = "mpi_errors_are_fatal",
     .argument = "mpi_errors_are_fatal|mpi_errors_abort|mpi_errors_return",
     .help = "the error handler that the predefined communicators start with"},
    {.flag = "bind-to",
     .variable = "EXEUNT_BIND_TO",
     .type = SETTING_TEXT,
     .offset = FIELD(bind_to),
     .default_text = "",
     .argument = "none|hwthread|core|l1cache|l2cache|l3cache|numa|socket[:N]",
     .help = "what mpiexec binds each rank to; none unless the mapping implies it"},
    {.flag = "launcher",
     .variable = "EXEUNT_LAUNCHER",
     .type = SETTING_TEXT,
     .offset = FIELD(launcher),
     .default_text = "",
     .argument = "ssh|srun|fork|COMMAND",
     .help = "how mpiexec reaches other hosts: srun in a Slurm allocation, else ssh"},
    {.flag = "agent-fan-out",
     .variable = "EXEUNT_AGENT_FAN_OUT",
     .type = SETTING_COUNT,
     .offset = FIELD(agent_fan_out),
     .default_text = "32",
     .argument = "N",
     .help = "how many agents connect to mpiexec, and to each agent in a job that has more hosts"},
    {.flag = "tree-launch",
     .variable = "EXEUNT_TREE_LAUNCH",
     .type = SETTING_CHOICE,
     .offset = FIELD(tree_launch),
     .default_text = "auto",
     .argument = "auto|yes|no",
     .help = "whether the agents of such a job start each other; auto is yes for ssh"},
    {.flag = "tag-output",
     .variable = "EXEUNT_TAG_OUTPUT",
     .type = SETTING_SWITCH,
     .offset = FIELD(tag_output),
     .default_text = "no",
     .argument = SWITCH_CHOICES,
     .help = "start each line of output with its rank"},
    {.flag = "peer-variables",
     .variable = "EXEUNT_PEER_VARIABLES",
     .type = SETTING_CHOICE,
     .offset = FIELD(peer_variables),
     .default_text = "all",
     .argument = "all|openmpi|mpich|none",
     .help =
         "whose variables for a rank's number, such as OMPI_COMM_WORLD_RANK, mpiexec sets beside its own"},
    {.flag = "journal-dir",
     .variable = "EXEUNT_JOURNAL_DIR",
     .type = SETTING_TEXT,
     .offset = FIELD(journal_dir),
     .default_text = "/tmp",
     .argument = "FOLDER",
     .help = "where each host keeps the journal of resources to remove"},
    {.flag = "checkpoint-dir",
     .variable = "EXEUNT_CHECKPOINT_DIR",
     .type = SETTING_TEXT,
     .offset = FIELD(checkpoint_dir),
     .default_text = "",
     .argument = "FOLDER",
     .help = "where checkpoints are also written, for a later job to go on from"},
    {.flag = "checkpoint-every",
     .variable = "EXEUNT_CHECKPOINT_EVERY",
     .type = SETTING_DURATION,
     .offset = FIELD(checkpoint_every),
     .default_text = "",
     .argument = "TIME",
     .help = "how long after a save MPIX_Checkpoint_due asks for the next; without it, that follows --mtbf"},
    {.flag = "mtbf",
     .variable = "EXEUNT_MTBF",
     .type = SETTING_LIMIT,
     .offset = FIELD(mtbf),
     .default_text = "24h",
     .argument = "TIME|off",
     .help = "the job's mean time between failures, from which MPIX_Checkpoint_due takes Daly's interval"},
    {.flag = "check",
     .variable = "EXEUNT_CHECK",
     .type = SETTING_SWITCH,
     .offset = FIELD(check),
     .default_text = "no",
     .argument = SWITCH_CHOICES,
     .help = "end the job at mismatched collectives or types, unsafe sends, and leftovers at MPI_Finalize"},
    {.flag = "inject",
     .variable = "EXEUNT_INJECT",
     .type = SETTING_LIST,
     .offset = FIELD(inject),
     .default_text = "",
     .argument = "FAULT",
     .help = "a fault, such as 'kill rank=2 at=MPI_Allreduce:3'"},
    {.flag = "seed",
     .variable = "EXEUNT_SEED",
     .type = SETTING_TEXT,
     .offset = FIELD(seed),
     .default_text = "1",
     .argument = "SEED",
     .help = "decides the random ranks and times of faults, and the schedule of a deterministic run"},
    {.flag = "deterministic",
     .variable = "EXEUNT_DETERMINISTIC",
     .type = SETTING_SWITCH,
     .offset = FIELD(deterministic),
     .default_text = "no",
     .argument = SWITCH_CHOICES,
     .help = "run on this machine in virtual time, in an order that the seed alone decides"},
    {.flag = "schedule",
     .variable = "EXEUNT_SCHEDULE",
     .type = SETTING_TEXT,
     .offset = FIELD(schedule),
     .default_text = "",
     .argument = "plain|FILE",
     .help = "the delays of a deterministic run, in place of the seed's: none, or recorded ones"},
    {.flag = "record-schedule",
     .variable = "EXEUNT_RECORD_SCHEDULE",
     .type = SETTING_TEXT,
     .offset = FIELD(record_schedule),
     .default_text = "",
     .argument = "FILE",
     .help = "where a deterministic run writes its schedule"},
    {.flag = "step-log",
     .variable = "EXEUNT_STEP_LOG",
     .type = SETTING_TEXT,
     .offset = FIELD(step_log),
     .default_text = "",
     .argument = "FILE",
     .help = "where a deterministic run lists its steps, which are the MPI calls of all ranks"},
    {.flag = "hold-at",
     .variable = "EXEUNT_HOLD_AT",
     .type = SETTING_TEXT,
     .offset = FIELD(hold_at),
     .default_text = "",
     .argument = "STEP",
     .help = "the step before which a deterministic run waits for a debugger"},
    {.flag = "max-steps",
     .variable = "EXEUNT_MAX_STEPS",
     .type = SETTING_TEXT,
     .offset = FIELD(max_steps),
     .default_text = "",
     .argument = "N",
     .help = "how many steps mpiexec lets a deterministic run take"},
    {.flag = "max-turn",
     .variable = "EXEUNT_MAX_TURN",
     .type = SETTING_LIMIT,
     .offset = FIELD(max_turn),
     .default_text = "off",
     .argument = "TIME|off",
     .help = "how much processor time a rank of a deterministic run may use with no MPI call or sleep"},
    {.flag = "events",
     .variable = "EXEUNT_EVENTS",
     .type = SETTING_TEXT,
     .offset = FIELD(events),
     .default_text = "",
     .argument = "FILE",
     .help = "where mpiexec writes the event log"},
    {.flag = "trace-calls",
     .variable = "EXEUNT_TRACE_CALLS",
     .type = SETTING_SWITCH,
     .offset = FIELD(trace_calls),
     .default_text = "no",
     .argument = SWITCH_CHOICES,
     .help = "add to the event log how often each rank called each function"},
    {.flag = "coll-allgather-direct-max-ranks",
     .variable = "EXEUNT_COLL_ALLGATHER_DIRECT_MAX_RANKS",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.allgather_direct_max_ranks),
     .default_text = "4",
     .argument = "N",
     .help = "up to so many ranks, an allgather sends each block straight to all"},
    {.flag = "coll-allgather-ring-min-bytes",
     .variable = "EXEUNT_COLL_ALLGATHER_RING_MIN_BYTES",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.allgather_ring_min_bytes),
     .default_text = "65536",
     .argument = "BYTES",
     .help = "from blocks of this size, an allgather goes round a ring"},
    {.flag = "coll-alltoall-bruck-min-ranks",
     .variable = "EXEUNT_COLL_ALLTOALL_BRUCK_MIN_RANKS",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.alltoall_bruck_min_ranks),
     .default_text = "16",
     .argument = "N",
     .help = "from so many ranks, an alltoall of small blocks joins them into few messages"},
    {.flag = "coll-alltoall-bruck-max-bytes",
     .variable = "EXEUNT_COLL_ALLTOALL_BRUCK_MAX_BYTES",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.alltoall_bruck_max_bytes),
     .default_text = "256",
     .argument = "BYTES",
     .help = "the largest such block"},
    {.flag = "coll-alltoall-leader-max-bytes",
     .variable = "EXEUNT_COLL_ALLTOALL_LEADER_MAX_BYTES",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.alltoall_leader_max_bytes),
     .default_text = "4194304",
     .argument = "BYTES",
     .help = "the most that such an alltoall collects at one rank of each host"},
    {.flag = "coll-bcast-linear-max-ranks",
     .variable = "EXEUNT_COLL_BCAST_LINEAR_MAX_RANKS",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.bcast_linear_max_ranks),
     .default_text = "3",
     .argument = "N",
     .help = "up to so many ranks, the root of a bcast sends to all itself"},
    {.flag = "coll-bcast-scatter-min-ranks",
     .variable = "EXEUNT_COLL_BCAST_SCATTER_MIN_RANKS",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.bcast_scatter_min_ranks),
     .default_text = "8",
     .argument = "N",
     .help = "from so many ranks, a large bcast is a scatter and an allgather"},
    {.flag = "coll-bcast-scatter-min-bytes",
     .variable = "EXEUNT_COLL_BCAST_SCATTER_MIN_BYTES",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.bcast_scatter_min_bytes),
     .default_text = "524288",
     .argument = "BYTES",
     .help = "the smallest such bcast"},
    {.flag = "coll-exchange-batch-ranks",
     .variable = "EXEUNT_COLL_EXCHANGE_BATCH_RANKS",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.exchange_batch_ranks),
     .default_text = "64",
     .argument = "N",
     .help = "with how many peers a rank exchanges blocks at a time"},
    {.flag = "coll-gather-tree-min-ranks",
     .variable = "EXEUNT_COLL_GATHER_TREE_MIN_RANKS",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.gather_tree_min_ranks),
     .default_text = "8",
     .argument = "N",
     .help = "from so many ranks, a gather or a scatter of small blocks uses a tree"},
    {.flag = "coll-gather-tree-max-bytes",
     .variable = "EXEUNT_COLL_GATHER_TREE_MAX_BYTES",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.gather_tree_max_bytes),
     .default_text = "2048",
     .argument = "BYTES",
     .help = "the largest such block"},
    {.flag = "coll-halving-min-bytes",
     .variable = "EXEUNT_COLL_HALVING_MIN_BYTES",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.halving_min_bytes),
     .default_text = "32768",
     .argument = "BYTES",
     .help = "from this size, each rank combines a part of a reduction"},
    {.flag = "coll-oversubscribed-max-ranks",
     .variable = "EXEUNT_COLL_OVERSUBSCRIBED_MAX_RANKS",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.oversubscribed_max_ranks),
     .default_text = "64",
     .argument = "N",
     .help = "up to so many ranks, collectives on an oversubscribed host take few rounds"},
    {.flag = "coll-slot-chunk-bytes",
     .variable = "EXEUNT_COLL_SLOT_CHUNK_BYTES",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.slot_chunk_bytes),
     .default_text = "131072",
     .argument = "BYTES",
     .help = "the most that a rank publishes in shared memory at once"},
    {.flag = "coll-slot-exchange-max-bytes",
     .variable = "EXEUNT_COLL_SLOT_EXCHANGE_MAX_BYTES",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.slot_exchange_max_bytes),
     .default_text = "4096",
     .argument = "BYTES",
     .help = "how much each rank may combine again, to save a small reduction one step"},
    {.flag = "coll-slot-fan-in",
     .variable = "EXEUNT_COLL_SLOT_FAN_IN",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.slot_fan_in),
     .default_text = "8",
     .argument = "N",
     .help = "the size of a group in a host's tree; 1 has collectives use only messages"},
    {.flag = "coll-slot-pair-max-bytes",
     .variable = "EXEUNT_COLL_SLOT_PAIR_MAX_BYTES",
     .type = SETTING_COUNT,
     .offset = FIELD(collectives.slot_pair_max_bytes),
     .default_text = "224",
     .argument = "BYTES",
     .help = "the most that a collective of two ranks publishes in shared memory"},
};
const size_t setting_count = array_length(setting_table);

/* The values that were set, as text; NULL for a default. */
static char *texts[array_length(setting_table)];

/* Not strtod, whose decimal point follows the application's locale. */
static const char *read_decimal(const char *text, double *number)
{
    bool has_digit = false;
    *number = 0;
    for (; isdigit((unsigned char)*text); text++) {
        *number = *number * 10 + (*text - '0');
        has_digit = true;
    }
    if (*text == '.') {
        double place = 1;
        for (text++; isdigit((unsigned char)*text); text++) {
            place /= 10;
            *number += place * (*text - '0');
            has_digit = true;
        }
    }
    return has_digit ? text : NULL;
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

const struct setting *setting_find(const char *flag)
{
    for (size_t i = 0; i < setting_count; i++)
        if (strcmp(setting_table[i].flag, flag) == 0)
            return &setting_table[i];
    return NULL;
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
