/* Files that say where each rank runs. A rank file has lines such as "rank 0=a slot=1:0-2". A sequential file
 * has a host on each line, in the order of the ranks, and perhaps CPUs after it. Each function exits with one
 * line for a bad file. */
#pragma once

#include "launcher/policy/placement.h"

void rank_file_read(const char *path, bool is_sequential);
/* For a job that has no other list of hosts. Adds none if no file was read. */
void rank_file_add_hosts(struct host_list *hosts);
/* Sets the mapping's assignments, if a file was read. */
void rank_file_assign(const struct host_list *hosts, struct rank_mapping *mapping);
