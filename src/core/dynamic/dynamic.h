/* Joining groups that share no communicator: the standard's functions for intercommunicators, ports, names
 * and spawning, and what lifecycle tells this chapter. Errors are explained. Call with the global lock held,
 * except where a function says otherwise. */
#pragma once

#include "base/agent_link.h"
#include "core/comm/comm.h"

void dynamic_open(void);
/* Call last in MPI_Init. In a spawned world it is collective and makes the parent communicator; a process
 * that cannot meet its parent exits as one that failed, since an abort would end the parent too. */
void dynamic_meet_parent(void);
/* Pass on every message of the link that lifecycle does not handle. For the service thread, without the
 * global lock.
 */
void dynamic_hear(const struct link_message *message, const void *payload, size_t bytes);
/* Whether this process is connected to another world directly. Any thread may call it. */
bool dynamic_is_connected(void);

int intercomm_create(struct comm *local, int leader, struct comm *peer_comm, int remote_leader, int tag,
                     struct comm **result);
int intercomm_create_from_groups(struct group *local, int leader, struct group *remote, int remote_leader,
                                 const char *tag, struct info *info, struct errhandler *errhandler,
                                 struct comm **result);

int port_open(char *name);
int port_close(const char *name);
int port_accept(const char *name, int root, struct comm *comm, struct comm **result);
int port_connect(const char *name, struct info *info, int root, struct comm *comm, struct comm **result);
int port_join(int descriptor, struct comm **result);
int dynamic_disconnect(struct comm *comm);

int names_publish(const char *service, const char *port);
int names_unpublish(const char *service);
int names_look_up(const char *service, char *port);

int spawn_one(const char *command, char **argv, int count, MPI_Info info, int root, struct comm *comm,
              struct comm **result, int *codes);
int spawn_many(int count, char **commands, char ***argvs, const int *counts, const MPI_Info *infos, int root,
               struct comm *comm, struct comm **result, int *codes);
int spawn_get_parent(struct comm **parent);
