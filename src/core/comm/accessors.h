/* The standard's functions that get and set a communicator's groups, name and hints. Errors are explained.
 * Call with the global lock held. */
#pragma once

struct comm;
struct group;
struct info;

int comm_get_size(struct comm *comm, int *size);
int comm_get_rank(struct comm *comm, int *rank);
int comm_get_group(struct comm *comm, struct group **group);
int comm_test_inter(struct comm *comm, int *flag);
int comm_get_remote_size(struct comm *comm, int *size);
int comm_get_remote_group(struct comm *comm, struct group **group);
int comm_compare(struct comm *first, struct comm *second, int *result);
int comm_set_name(struct comm *comm, const char *name);
int comm_get_name(struct comm *comm, char *name, int *length);
int comm_set_info(struct comm *comm, struct info *info);
int comm_get_info(struct comm *comm, struct info **info);
