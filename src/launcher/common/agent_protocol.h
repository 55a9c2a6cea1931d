/* The messages between the front end and an agent. The front end decides; an agent starts, monitors and
 * terminates the processes of one host. Both are the same program, so the messages are plain structures. */
#pragma once

#include "base/agent_link.h"
#include "base/clock.h"
#include "base/rank_report_format.h"
#include "base/termination.h"
#include "launcher/common/stdio_setup.h"

/* In the `rank` of a message from the front end. */
#define EVERY_RANK UINT64_MAX
enum { EVERY_WORLD = 0 };

static inline struct process_id every_rank_of(uint64_t world)
{
    return (struct process_id){world, EVERY_RANK};
}

enum agent_message_type {
    /* From the front end. */
    /* Before AGENT_SETUP, if at all: a struct binding_policy, then its CPU list or those of the rank file for
     * this host, as words. */
    AGENT_BINDING,
    AGENT_SETUP,     /* struct host_setup, then NAME=VALUE words for the agent's environment */
    AGENT_WORLD,     /* struct world_setup, the host of each rank as a uint32_t, then the encoded plan */
    AGENT_LAUNCH,    /* struct machine_share: start this host's ranks of the last AGENT_WORLD */
    AGENT_ADDRESSES, /* the addresses of `rank.world`, as blocks of base/address_table.h */
    AGENT_TO_RANK,   /* pass `link` and the payload to `rank` */
    /* Terminate `rank` with the LINK_TERMINATE in `link`, or only those in the link_ranges of the payload. */
    AGENT_TERMINATE,
    AGENT_KILL,           /* `rank`, at once, and report TERMINATION_IN_SCOPE */
    AGENT_KILL_FINALIZED, /* the same, if it has finalized */
    AGENT_SIGNAL,         /* send signal `number` to `rank` */
    AGENT_FORWARD_SIGNAL, /* the job has got signal `number`: send it to the ranks, unless they got it too */
    AGENT_WARN,   /* the same for one of --warn-signal: warn every rank, also those that start later */
    AGENT_FENCE,  /* kill `rank` for its silence, or answer AGENT_FENCE_REFUSED */
    AGENT_PING,   /* answered by AGENT_PING_ACK with the same fields */
    AGENT_INPUT,  /* for the ranks that read it, and answered by AGENT_INPUT_TAKEN; none means the end */
    AGENT_RESIZE, /* struct window_size, for the ranks' terminals */
    AGENT_OUTPUT_CREDIT,   /* `number` bytes of output have been written */
    AGENT_PMIX_FENCE_DONE, /* the data of all hosts for a PMIx fence of `rank.world`; `number` is 0 if it
                              failed */
    /* One or more struct inspection_request. Each gets an AGENT_INSPECTED, and then AGENT_INSPECTION_OVER
     * comes, all with the same `number`. */
    AGENT_INSPECT,
    AGENT_KILL_CORE_DUMPS, /* kill the ranks that are dumping core, now and later */
    AGENT_CRASH,           /* an injected loss of the host */
    /* No rank is left, and restart `number` follows: remove what they have left, and answer
     * AGENT_ATTEMPT_CLEARED. */
    AGENT_CLEAR_ATTEMPT,
    /* Start the agent of host `number`: its struct agent_bootstrap, then the command's words. */
    AGENT_START_OTHER,
    AGENT_FINISH, /* no rank is left: clean up, answer AGENT_FINISHED and exit */

    /* From an agent. */
    /* `rank` sent `link` and the payload; `number` is its pid. The `value` of a LINK_HELLO is the number of
       the rank's earlier programs. */
    AGENT_FROM_RANK,
    /* A struct exit_report, then text: why the start has failed, or which limit explains the signal. */
    AGENT_EXITED,
    /* `number` is 1 or 2. Whole lines, unless one is very long, slow or redrawn; none once the stream closes.
     */
    AGENT_OUTPUT,
    AGENT_OUTPUT_HELD, /* `number` is 1 from when output of ranks that have exited waits for credit, and then
                          0 */
    AGENT_INPUT_TAKEN, /* `number` is 0 if no rank of this host reads any more */
    AGENT_FENCE_REFUSED, /* a debugger holds `rank`, or it is leaving anyway */
    AGENT_GOT_SIGNAL,    /* the agent itself has got signal `number` */
    AGENT_PING_ACK,
    AGENT_INSPECTED, /* lines about `rank`, as in base/rank_report_format.h */
    AGENT_INSPECTION_OVER,
    /* `rank` is dumping core; `number` is its pid. Its AGENT_EXITED may follow at once. */
    AGENT_CORE_DUMP_BEGAN,
    AGENT_CORE_DUMP_ENDED,    /* one for each AGENT_CORE_DUMP_BEGAN */
    AGENT_PMIX_FENCE_ENTERED, /* this host's data for a PMIx fence of `rank.world` */
    AGENT_PRINT,              /* a line for the user */
    AGENT_READY,              /* answers AGENT_SETUP, with a struct host_capacity or nothing */
    AGENT_SETUP_FAILED,       /* a line that says why this host cannot take part; `number` is the status */
    AGENT_SINGLETON,          /* a later MPI program of `rank` runs as a job of its own */
    AGENT_ATTEMPT_CLEARED,
    AGENT_OTHER_NOT_STARTED, /* the command of the AGENT_START_OTHER with this `number` has failed */
    AGENT_FINISHED,

    /* The one message on a link of the tree of agents: a struct tree_header, then its piece. */
    AGENT_TREE_FRAME,
    AGENT_MESSAGE_TYPE_COUNT,
};

struct agent_message {
    uint32_t type; /* enum agent_message_type */
    int32_t number;
    struct process_id rank;
    struct link_message link;
};

/* Whether the fields and the payload fit the type. The stream delivers no other message. */
bool agent_message_is_valid(const struct agent_message *message, const char *payload, size_t bytes);

struct host_setup {
    uint64_t job;
    int64_t age; /* of the job */
    uint32_t index;
    uint32_t host_count;
    uint8_t is_virtual;
    uint8_t unused;
    uint16_t umask;
    struct stdio_setup stdio;
    char name[LINK_HOST_BYTES];
    char address[LINK_ADDRESS_BYTES]; /* for the ranks to listen on, unless --interface names another */
    char ifhn[LINK_HOST_BYTES];       /* from the host file, and stronger than both; may be empty */
};

/* Virtual hosts share a machine. */
struct machine_share {
    uint32_t size; /* ranks on the agent's machine */
    uint32_t base; /* ranks there that come before the agent's, of any world; for binding */
};

struct world_setup {
    struct world_key key;
    uint64_t fired_faults; /* a bit for each injected fault that has fired so far */
    uint32_t size;
    uint32_t universe_size;
    uint32_t is_first;
    uint32_t had_checkpoint; /* the job has saved one so far */
    /* The agent fills these in, from AGENT_LAUNCH. */
    uint32_t machine_size;
    uint32_t machine_base;
};

struct inspection_request {
    struct process_id rank;
    uint32_t wants_stacks;
    uint32_t return_address_count;
    uint64_t return_addresses[REPORT_MAX_RETURN_ADDRESSES]; /* from the rank's own report */
};

struct exit_report {
    /* An enum termination_cause for which exit_report_name has a name. An agent does not judge:
     * TERMINATION_EXIT is any exit with a status, also an orderly one. */
    uint32_t cause;
    int32_t code; /* the status or the signal; for TERMINATION_START_FAILURE, the status for mpiexec */
    int32_t pid;
    uint32_t is_stuck; /* SIGKILL has not ended it, and the agent has given up */
};

/* How the event log calls an exit for this cause; NULL if the cause is never that of an exit_report. */
const char *exit_report_name(uint32_t cause);

/* What an agent on another machine reads from its standard input, as one line of hexadecimal. It shows the
 * token when it connects, and all that follows is encrypted. */
struct agent_bootstrap {
    char version[16];
    char address[LINK_ADDRESS_BYTES];
    uint32_t port;
    uint32_t is_shared; /* all the agents of a Slurm step read this one */
    uint8_t token[32];
    uint8_t upward_key[32], downward_key[32];
    uint32_t joins_tree;     /* then launcher/relay/tree_ticket.h says how the three are used */
    uint32_t leaves_command; /* --tree-launch */
    int64_t failure_timeout; /* the tree needs it before AGENT_SETUP */
};

/* Makes the token and the keys of a shared bootstrap those of one node. */
void agent_bootstrap_derive(struct agent_bootstrap *bootstrap, const char *node);

/* For how long after the last packet from mpiexec's host an agent keeps its ranks. It leaves room for the
 * pauses that TCP makes after a cut shorter than the failure timeout. */
static inline int64_t agent_lease(int64_t failure_timeout)
{
    return 2 * failure_timeout + SECOND;
}
/* How much later they are certainly dead. */
#define AGENT_LEASE_MARGIN (500 * MILLISECOND)

/* Has a watchdog on the front end's machine stop its host. One in the tree has no connection to go by. */
#define WATCHDOG_STOP_SIGNAL SIGRTMIN

/* How long an agent waits for a process that it has sent SIGKILL. */
#define KILL_TIMEOUT (2 * SECOND)
/* How long it may take to inspect one rank. */
#define INSPECTION_TIMEOUT (6 * SECOND)
/* A signal that reaches several processes of a job within this time of each other was sent once. */
#define SAME_SIGNAL_PERIOD (5 * SECOND)

/* The front end holds the output of every host while its own is not read. So each host has a share, by which
 * the output of ranks that have exited may overdraw its window. */
static inline int agent_output_share(uint32_t host_count)
{
    enum { SMALLEST = 1024, OF_ALL_HOSTS = 8 << 20 };
    uint32_t share = OF_ALL_HOSTS / host_count;
    return share < SMALLEST ? SMALLEST : (int)share;
}

/* The output that an agent may have on its way before it stops reading its ranks' pipes. */
static inline int agent_output_window(uint32_t host_count)
{
    enum { LARGEST = 128 * 1024 };
    int share = agent_output_share(host_count);
    return share > LARGEST ? LARGEST : share;
}
