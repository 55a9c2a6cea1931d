/* The values of the run-time options, which setting_table.h lists. mpiexec turns flags into variables, so a
 * rank reads only its environment, under every launcher.
 *
 * The module owns all the strings. Load and set before other threads start; any thread may then read. */
#pragma once

#include "base/collective_thresholds.h"
#include "base/setting_table.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum failure_policy { ON_FAILURE_ABORT, ON_FAILURE_CONTINUE, ON_FAILURE_RESTART };
enum quit_handlers { QUIT_HANDLERS_CONTINUE, QUIT_HANDLERS_ABANDON };
enum deadlock_policy { ON_DEADLOCK_ABORT, ON_DEADLOCK_WARN, ON_DEADLOCK_OFF };
enum singleton_policy { ON_SINGLETON_ABORT, ON_SINGLETON_WARN, ON_SINGLETON_OFF };
enum abi_choice { ABI_AUTO, ABI_MPICH, ABI_OFF };
enum transport_choice { TRANSPORT_AUTO, TRANSPORT_OFI };
enum tree_launch { TREE_LAUNCH_AUTO, TREE_LAUNCH_YES, TREE_LAUNCH_NO };
enum finalize_scope { FINALIZE_CONNECTED, FINALIZE_WORLD };
enum initial_errhandler { INITIAL_ERRORS_ARE_FATAL, INITIAL_ERRORS_ABORT, INITIAL_ERRORS_RETURN };
enum peer_variables { PEER_VARIABLES_ALL, PEER_VARIABLES_OPENMPI, PEER_VARIABLES_MPICH, PEER_VARIABLES_NONE };

/* Durations are in nanoseconds, and NEVER stands for "off". A text that was not given is "". */
struct settings {
    int on_failure; /* enum failure_policy */
    int64_t failure_timeout;
    int on_deadlock;  /* enum deadlock_policy */
    int on_singleton; /* enum singleton_policy */
    int successive_programs;
    int64_t quit_grace;
    int quit_handlers; /* enum quit_handlers */
    int64_t grace;
    sigset_t warn_signals;
    int64_t timeout;
    int64_t launch_timeout;
    int64_t connect_timeout;
    int abi;               /* enum abi_choice */
    int transport;         /* enum transport_choice */
    const char *interface; /* for listen_address_choose */
    const char *provider;  /* for transport_setup */
    int window_message_threshold, window_table_limit;
    int finalize;           /* enum finalize_scope */
    int initial_errhandler; /* enum initial_errhandler */
    const char *bind_to;    /* mpiexec alone reads and checks it */
    int shm_eager_limit;
    int shm_oversubscribed_eager_limit;
    int shm_split_copy;
    int shm_ring_bytes;
    int shm_oversubscribed_ring_bytes;
    int shm_polled_peers;
    int64_t shm_far_core_time;
    int fabric_batch_limit;
    int local_polls;
    int64_t spin_time;
    int64_t yield_time;
    int64_t oversubscribed_yield_time;
    const char *launcher;
    int file_background_threshold;
    int agent_fan_out;
    int tree_launch; /* enum tree_launch */
    int tag_output;
    int report_fabric;
    int peer_variables; /* enum peer_variables */
    const char *journal_dir;
    const char *checkpoint_dir;
    int64_t checkpoint_every; /* it counts only if its setting_text is not empty */
    int64_t mtbf;
    const char *inject;
    const char *seed;
    int deterministic;
    const char *schedule, *record_schedule, *step_log;
    const char *hold_at, *max_steps; /* mpiexec alone reads and checks these two */
    int64_t max_turn;
    const char *events;
    int trace_calls;
    int check;
    struct collective_thresholds collectives;
};

/* Holds the defaults once settings_load has run, whatever that returned. */
extern struct settings settings;
extern struct collective_thresholds default_collective_thresholds;

enum { SETTINGS_PROBLEM_BYTES = 256 };

/* Reads the environment. False, with one line in `problem` (no prefix, no newline), for a bad value or for an
 * EXEUNT_ name that is a near miss of a real one. An empty variable counts as unset. */
bool settings_load(char *problem);
/* Sets one value. `source` is how the user named the setting, for the line in `problem`. */
bool setting_set(const struct setting *setting, const char *text, const char *source, char *problem);
/* The value in force, as text that setting_set accepts. */
const char *setting_text(const struct setting *setting);
