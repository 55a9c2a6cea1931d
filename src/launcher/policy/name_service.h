/* The job's table of names, for MPI_Publish_name, MPI_Lookup_name and MPI_Unpublish_name. */
#pragma once

#include "launcher/policy/job.h"

/* Answers a LINK_PUBLISH, LINK_UNPUBLISH or LINK_LOOKUP. */
void name_service_on_request(struct job *job, const struct rank *rank, const struct link_message *request,
                             const char *payload, size_t bytes);
/* Unpublishes the names of a rank that is gone. */
void name_service_remove_rank(struct job *job, const struct rank *rank);
void name_service_clear(struct job *job);
