/* What the front end and an agent say to each other. The front end decides; an agent starts, watches and ends
 * the processes of one host. Both are the same program, so the messages are plain structures. */
#pragma once

#include "base/agent_link.h"
#include "base/termination.h"

/* As the rank of a message: all the live ranks of the world. World 0 then means all worlds. */
#define EVERY_RANK UINT64_MAX

enum wire_type {
    /* From the front end. */
    WIRE_SETUP,  /* struct host_setup, then NAME=VALUE words for the agent's environment */
    WIRE_LAUNCH, /* struct world_setup, the host of each rank as a uint32_t, then the encoded plan */
    WIRE_CARDS,  /* of all the ranks of `rank.world` */
    WIRE_TELL,   /* pass `link` and the payload to `rank` */
    /* End `rank` with the LINK_END in `link`, or only those in the link_ranges of the payload. */
    WIRE_END,
    WIRE_KILL,       /* `rank`, at once; `number` is the exit_kind to report */
    WIRE_SIGNAL,     /* send signal `number` to every rank */
    WIRE_FENCE,      /* kill `rank` for its silence, or answer WIRE_SPARED */
    WIRE_PROBE,      /* answered by WIRE_PROBED with the same fields */
    WIRE_INPUT,      /* for rank 0, and answered by WIRE_INPUT_TAKEN; none means the end */
    WIRE_CREDIT,     /* `number` bytes of output have been written */
    WIRE_FENCE_DONE, /* the data of all hosts for a PMIx fence of `rank.world`; `number` is 0 if it failed */
    WIRE_CUT_CORE_DUMPS, /* kill the ranks that are dumping core, now and later */
    WIRE_DIE,            /* an injected loss of the host */
    WIRE_FINISH,         /* no rank is left: clean up, answer WIRE_FINISHED and exit */

    /* From an agent. */
    WIRE_FROM_RANK, /* `rank` sent `link` and the payload; `number` is its pid */
    WIRE_EXITED,    /* struct exit_report, then why (EXIT_UNSTARTED) or at which limit (EXIT_SIGNAL) */
    WIRE_OUTPUT,    /* `number` is 1 or 2. Whole lines, unless one is very long or slow */
    WIRE_INPUT_TAKEN,
    WIRE_SPARED,
    WIRE_PROBED,
    WIRE_CORE_DUMP_BEGAN, /* `rank` is dumping core; `number` is its pid. Its WIRE_EXITED may follow at once
                           */
    WIRE_CORE_DUMP_ENDED, /* one for each WIRE_CORE_DUMP_BEGAN */
    WIRE_FENCE_ENTERED,   /* this host's data for a PMIx fence of `rank.world` */
    WIRE_NOTE,            /* a line for the user */
    WIRE_READY,           /* answers WIRE_SETUP */
    WIRE_REFUSAL,         /* a line that says why this host cannot take part; `number` is the status */
    WIRE_FINISHED,
    WIRE_TYPE_COUNT,
};

struct wire_message {
    uint32_t type; /* enum wire_type */
    int32_t number;
    struct process_id rank;
    struct link_message link;
};

/* Whether the fields and the payload fit the type. The wire delivers no other message. */
bool wire_message_is_valid(const struct wire_message *message, const char *payload, size_t bytes);

struct host_setup {
    uint64_t job;
    int64_t age; /* of the job */
    uint32_t index;
    uint32_t host_count;
    uint8_t is_virtual;
    uint8_t output_is_terminal;
    uint8_t inherits_input; /* rank 0 reads the agent's own standard input, and no WIRE_INPUT comes */
    uint8_t unused;
    char name[LINK_HOST_BYTES];
    char address[LINK_ADDRESS_BYTES]; /* for the ranks to listen on, unless --interface names another */
};

struct world_setup {
    struct world_key key;
    uint32_t size;
    uint32_t universe_size;
    uint32_t is_first;
    uint32_t machine_size; /* ranks of the world on the agent's machine */
    uint32_t machine_base; /* ranks there that come before the agent's, of any world; for binding */
};

enum exit_kind {
    EXIT_STATUS,    /* it exited with `code` */
    EXIT_SIGNAL,    /* it died of signal `code` */
    EXIT_VANISHED,  /* the MPI process is gone, and the wrapper that would know why runs on */
    EXIT_ENDED,     /* because of another's ending */
    EXIT_FENCED,    /* killed for its silence */
    EXIT_OVERRAN,   /* a quitter, killed when its grace had passed */
    EXIT_UNSTARTED, /* `code` is the status for mpiexec */
    EXIT_HOST_LOST, /* made up by the front end */
    EXIT_KIND_COUNT,
};

struct exit_report {
    uint32_t kind; /* enum exit_kind */
    int32_t code;
    int32_t pid;
    uint32_t is_stuck; /* SIGKILL has not ended it, and the agent has given up */
};

/* What an agent on another machine reads from its standard input, as one line of hexadecimal. It shows the
 * ticket when it connects, and all that follows is sealed. */
struct summons {
    char version[16];
    char address[LINK_ADDRESS_BYTES];
    uint32_t port;
    uint8_t ticket[32];
    uint8_t upward_key[32], downward_key[32];
};

/* How long an agent waits for a process that it has sent SIGKILL. */
#define STUCK_SECONDS 2.0
/* The output that an agent may have on its way before it stops reading its ranks' pipes. */
enum { OUTPUT_WINDOW = 128 * 1024 };
