/* The link between a rank and mpiexec's agent on its host. Under other launchers there is none.
 *
 * It is a packet socket in the abstract namespace, which the rank finds through its environment, so wrapper
 * scripts and debuggers may stand between the two. Each side checks the other's user, and the rank shows the
 * token that it was started with. The agent then watches the process that connected.
 *
 * A message is one packet, so any thread, or a signal handler, may send with no lock. One thread receives.
 * The agent reads all that a rank sent before it judges the rank's exit. When the link closes, the launcher
 * is gone and the rank must end. The caller owns the descriptor and every buffer. */
#pragma once

#include "base/termination.h"
#include "base/tracepoint.h"

#include <stddef.h>

#define LINK_VARIABLE "EXEUNT_LINK"
/* In a spawned process: its parent's port. */
#define LINK_PARENT_VARIABLE "EXEUNT_PARENT"
/* Beside that in a replacement: the MPI_APPNUM of the process that it replaces. */
#define LINK_REPLACEMENT_VARIABLE "EXEUNT_REPLACEMENT"

enum {
    LINK_VERSION = 4, /* LINK_HELLO stays the same in every version */
    LINK_PAYLOAD_LIMIT = 65536,
    LINK_PROCESS_ADDRESS_BYTES = 208,
    LINK_VOTE_NUMBERS = 64,
    LINK_TOKEN_BYTES = 32,
    LINK_PMIX_NAME_DIGITS =
        32, /* a namespace of the agent's PMIx server is named by so many, in hexadecimal */
    LINK_HOST_BYTES = 256,
    LINK_ADDRESS_BYTES = 48,
    LINK_PORT_BYTES = 1024,
};

enum link_type {
    /* From the rank. */
    LINK_HELLO,           /* sent by link_connect. From here on the rank counts as initialized */
    LINK_PROCESS_ADDRESS, /* sent by link_exchange */
    /* MPI and every session are finalized, so an exit is no failure. `value` is 1 once it has waited for the
       others. */
    LINK_FINALIZED,
    LINK_INITIALIZED, /* a session was opened after LINK_FINALIZED, on the same link */
    /* This rank has decided to be a quitter or to abort; send it before any gossip. `cause` is QUIT, ABORT or
     * ERROR, and `value` the status as the user gave it. The payload is the scope, as link_ranges; none means
     * every connected process. A scope too long for one message goes in several. */
    LINK_LEAVING,
    /* This rank has decided that it is ended by another, so its exit status will not count. Send it before
     * the termination handler runs. Fields and payload as in LINK_TERMINATE. */
    LINK_TERMINATED_BY_PEER,
    LINK_EXPELLED, /* the others go on without this rank, which exits; LINK_EXPLAIN has said why */
    LINK_EVENT,    /* the payload is a struct link_event */
    LINK_FAULT,    /* the fault numbered `value` has fired here; the payload is a struct link_fault */
    LINK_EXPLAIN,  /* the payload is a line that the verdict quotes if this rank then leaves for an error */
    /* `subject` has been silent for the failure timeout. This is a request: the launcher settles partitions,
     * spares a rank that a debugger holds, and kills the subject. Nobody has failed until
     * LINK_PEER_TERMINATED or LINK_TERMINATE says so. Repeat it while the silence lasts. */
    LINK_ACCUSE,
    LINK_WAIT_REPORT, /* answers LINK_WAIT_REPORT_REQUEST. The payload is text: the call and whom it waits for
                       */
    /* Asks for a new world; `value` numbers the request. The payload is words that each end with a NUL.
     * "program=NAME" begins an application, and is followed by its "count=N", any number of "argument=TEXT"
     * and "env=NAME=VALUE", and perhaps "wdir=ABSOLUTE" and "host=A,B". From success on, the asker is
     * connected to the new world. */
    LINK_SPAWN,
    /* `value` is this rank's link_world_state with `subject.world`. Two worlds are connected
     * while a live rank of either says so. Endings of everyone and LINK_PEER_TERMINATED follow that relation,
     * transitively. Connecting brings a LINK_PEER_TERMINATED for each rank of that world that is gone. Worlds
     * of other jobs are ignored. */
    LINK_CONNECTION,
    LINK_ECHO, /* comes back with its `value`, so mpiexec has heard all that came before */
    /* The job's table of names. Each is answered by LINK_NAMED. A name goes when its publisher ends. */
    LINK_PUBLISH,   /* the payload is the name, a NUL and the port */
    LINK_UNPUBLISH, /* the payload is the name */
    LINK_LOOKUP,    /* the payload is the name */

    /* From the agent. */
    LINK_WELCOME, /* read by link_connect */
    /* Read by link_exchange. The table of base/address_table.h is the payload, or else in the descriptor;
     * with neither, `value` is an errno value. Nothing below comes before it. */
    LINK_PROCESS_ADDRESSES,
    /* End now, unless you are already leaving: `subject` is the origin (world 0 for the launcher) and `value`
     * the status; it has a payload of one byte if every connected process ends. A rank that is not a quitter
     * is killed when the grace has passed. */
    LINK_TERMINATE,
    /* `subject` is gone for `cause`, with the status in `value`, and you go on. Every live rank of its world
     * is told, on every host, once. There is none for a rank that had finalized. */
    LINK_PEER_TERMINATED,
    LINK_FIRED,               /* the payload is a struct fault_news */
    LINK_WARNING,             /* the job has got the signal `value`, which is one of --warn-signal */
    LINK_WAIT_REPORT_REQUEST, /* answer at once, also while the application computes */
    /* Answers the LINK_SPAWN with the same `value`, once every child has given its card. On failure
     * `subject.world` is 0, the payload is a line of text, and the children are killed. */
    LINK_SPAWNED,
    LINK_NAMED, /* answers the request with the same `value`; the payload is the port, or empty for a refusal
                 */

    /* From the rank. */
    /* This spawned rank cannot meet its parent. If the parent has ended, or does, the rank's world is killed
     * and counts for nothing. */
    LINK_NO_PARENT,
    /* This rank has won MPIX_Quit_claim, and so goes on although a termination has it in its scope. It is due
     * the grace of a quitter. */
    LINK_SPARED,

    /* The detection of deadlocks. All but the query are from the rank. */
    LINK_BLOCKED,       /* the payload is a struct blocked_report */
    LINK_UNBLOCKED,     /* that report holds no longer */
    LINK_BLOCKED_QUERY, /* `value` numbers the round. A rank that has no report out does not answer */
    LINK_STILL_BLOCKED, /* answers the query with the same `value`: the report has held all along */

    /* From the rank, for MPIX_Comm_replace. */
    /* As LINK_SPAWN, for a world whose ranks run the commands of processes that have terminated. The payload
     * is a struct link_replace, and then the process_id of each of those. */
    LINK_REPLACE,
    /* The replacements of `subject.world` are not wanted: they are killed, and count for nothing. It comes
     * from one of them, or from the rank that asked for them. */
    LINK_DISCARD,

    /* Checkpoints. */
    LINK_CHECKPOINT, /* from the rank: a new checkpoint counts */
    /* From the rank, with a uint32_t key: it asks for the memory that the agent keeps under that key. The
     * agent answers with the same type and `value`, and with the descriptor or else an errno value as an int.
     */
    LINK_KEPT_MEMORY,

    /* Sent by link_vote, and answered with the same type, ahead of LINK_PROCESS_ADDRESSES. */
    LINK_VOTE,

    /* From the agent in place of LINK_WELCOME, with a link_refusal as `value`. The link then closes. */
    LINK_NOT_WELCOME,

    /* From the rank: its service thread has not run for a long time, and runs now. So an accusation that is
     * on its way is out of date. It stays with the agent. */
    LINK_RESUMED,

    /* The payload is a context, as a uint64_t. From a rank whose agent has its whole world: it has revoked
     * that. The agent sends it on to the world's other ranks, with that rank as `subject`. */
    LINK_REVOKED,

    LINK_TYPE_COUNT,
};

/* Why link_connect gives no descriptor. */
enum link_refusal {
    LINK_FAILED = -1,      /* this process lacks the means to connect, as errno says */
    LINK_UNREACHABLE = -2, /* no agent of this user listens under the name, in this network namespace */
    LINK_UNANSWERED = -3, /* the agent has closed the link, as that of version 1 does for any other version */
    LINK_RANK_TAKEN = -4, /* another process is this rank, or the rank is gone */
    LINK_RANK_OVER = -5,  /* an earlier program has been this rank, and the rank takes no other */
};

/* In `subject.rank` of LINK_HELLO: at LINK_RANK_OVER the process will run alone, and the user is to be told.
 */
enum { LINK_WARN_IF_OVER = 1 };

enum link_world_state {
    LINK_WORLD_DISCONNECTED,
    LINK_WORLD_CONNECTED,
    LINK_WORLD_DISCONNECTING, /* not connected, but still to be told of that world's exits, as orderly ones */
};

struct link_message {
    uint16_t type;  /* enum link_type */
    uint16_t cause; /* enum termination_cause */
    int32_t value;
    struct process_id subject;
};

/* The ranks first, first + 1, ... of one world. */
struct link_range {
    uint64_t world;
    uint32_t first;
    uint32_t count;
};

struct link_welcome {
    struct process_id self;
    struct world_key key;
    uint64_t job;        /* equal for all the worlds of one attempt of one mpiexec; for journal_join */
    uint64_t host;       /* equal for processes that can share memory; never 0 */
    uint32_t size;       /* of the world */
    uint32_t local_size; /* ranks of the world on this machine, over all its virtual hosts */
    uint32_t appnum;
    uint32_t universe_size;
    uint32_t host_count; /* hosts that the job may use, virtual ones included */
    uint32_t host_index;
    uint64_t fired_faults;   /* a bit for each injected fault that had fired when the world was launched */
    uint64_t had_checkpoint; /* the job had saved one by then */
    uint32_t restart_count;
    uint32_t is_bound;        /* to a part of the processors that the job may use */
    uint64_t agent_has_world; /* every rank of the world is linked to this agent */
    int64_t epoch;            /* clock_now() on this host when the job started */
    char host_name[LINK_HOST_BYTES];
    char address[LINK_ADDRESS_BYTES]; /* numeric, to listen on: loopback on one machine with no --interface */
};

/* An event of base/tracepoint.h. */
struct link_event {
    int64_t time; /* since the epoch */
    struct event event;
    char name[PROGRAM_POINT_NAME_BYTES]; /* for the kinds that have one */
};

struct link_fault {
    int64_t time;   /* since the epoch. The others may learn of a death before mpiexec reads this */
    uint64_t host;  /* as in link_welcome */
    char where[80]; /* the call or point. Empty in a second report: the freeze has ended */
};

struct link_replace {
    char port[LINK_PORT_BYTES]; /* where the survivors wait */
};

struct link_vote {
    uint32_t numbers[LINK_VOTE_NUMBERS];
};

/* What a rank tells the others of itself. The launcher does not look inside. */
struct link_process_address {
    uint8_t bytes[LINK_PROCESS_ADDRESS_BYTES];
};

/* Returns the descriptor, which blocks and is closed on exec; or a link_refusal. */
int link_connect(struct link_welcome *welcome, bool warns_if_over);

/* Replaces each number by the least that any rank of the world gave in its place. It does not wait for a rank
 * that is gone or has called link_exchange. False if the link closed. */
bool link_vote(int link, struct link_vote *vote);

struct address_table;

/* Gives every rank of the world every rank's address, in a table that lasts for good. Unlike a PMIx fence it
 * survives deaths: the address of a rank that died first is all zeros, and a LINK_PEER_TERMINATED follows.
 * NULL on failure. */
const struct address_table *link_exchange(int link, const struct link_process_address *own);

/* False if the link has closed. Safe in a signal handler, and never raises SIGPIPE. */
bool link_send(int link, struct link_message message, const void *payload, size_t bytes);

/* The same, with a copy of the descriptor unless that is -1. */
bool link_send_descriptor(int link, struct link_message message, const void *payload, size_t bytes,
                          int descriptor);

/* After link_exchange, link_send or link_receive has failed, with errno: whether the other end has closed the
 * link or refused it. If not, the fault is this process's, such as a lack of memory. */
bool link_means_closed(int error);

enum link_result { LINK_RECEIVED, LINK_EMPTY, LINK_CLOSED };

/* Whether a rank may send this after LINK_HELLO: the type, and the fields and length that go with it. */
bool link_is_valid_from_rank(const struct link_message *message, size_t bytes);

/* Takes one message without blocking. `*bytes` is the room in `payload`, and becomes the payload's length;
 * what does not fit is dropped. Both may be NULL. A malformed packet counts as a closing. */
enum link_result link_receive(int link, struct link_message *message, void *payload, size_t *bytes);
/* The same, and `*descriptor` is one that came with the message, or -1. It is closed on exec. One for which
 * this process has no room is dropped. */
enum link_result link_receive_descriptor(int link, struct link_message *message, void *payload, size_t *bytes,
                                         int *descriptor);
