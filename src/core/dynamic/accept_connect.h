/* MPI_Comm_accept and MPI_Comm_connect, and their parts for spawning and joining.
 *
 * The client sends a request, the server a reply, and the client its decision. The client has the last word,
 * because it must be able to give up while the server computes. It decides once: yes on the reply, or no when
 * it gives up. Errors are explained. Call with the global lock held. */
#pragma once

#include "core/dynamic/connect_exchange.h"

int accept_at_port(const char *name, int root, struct comm *comm, struct comm **result);
int connect_to_port(const char *name, struct info *info, int root, struct comm *comm, struct comm **result);

/* Gives up if nobody has accepted within the timeout, which may be NEVER. */
int connect_with_timeout(const char *name, int64_t timeout, int root, struct comm *comm,
                         struct comm **result);

/* Whom a server waits for. */
struct expected_client {
    struct process_id id; /* world 0 if it is not known */
    /* Returns an explained error once no client can come. It must not wait. */
    int (*check)(void *state);
    void *state;
};

/* The leader's part of accepting for `group`. */
struct connect_exchange accept_as_leader(const char *name, const struct group *group,
                                         const struct expected_client *client);

/* Whether it has terminated or its channel has closed, which is the only news of a process of another job. */
bool accept_connect_is_gone(const struct process *process);
/* An error if no transport that is open here leads to the owner of a port. */
int accept_connect_check_reachable(const struct process *owner);

/* Takes a reply or a decision that has arrived. */
void accept_connect_on_answer(struct connect_message *answer);
