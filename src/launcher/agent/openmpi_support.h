/* What a program that runs on Open MPI's own library needs from a launcher, besides PMIx: a folder that goes
 * with the job, for its session files and its shared segments, and the job's network. */
#pragma once

#include "launcher/common/string_list.h"

/* Chooses the folder's name and the interface. Call it once, before the PMIx server's thread starts. */
void openmpi_support_prepare(void);

/* The folder need not exist. */
const char *openmpi_support_folder(void);

/* Makes the folder unless it is there, and has the clean-up journal remove it with the attempt. The PMIx
 * server's thread calls it for each client, so that other jobs make no file. Returns 0 or an errno value. */
int openmpi_support_make_folder(void);

/* Adds the MCA parameters for both to a rank's environment, but for those that the user has set. */
void openmpi_support_set_variables(struct string_list *environment);
