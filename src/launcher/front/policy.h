/* Decides what follows when a rank leaves, dies or is accused, under the job's failure policy. */
#pragma once

#include "launcher/front/job.h"

void policy_on_hello(struct rank *rank);
void policy_on_leaving(struct rank *rank, const struct link_message *message, const char *scope,
                       size_t bytes);
/* The rank is ended by an ending of every connected process, which `message` describes. */
void fate_of_being_ended(struct rank *rank, const struct link_message *message);
/* The rank has connected to another world. If that one is ending, so is the rank's. */
void fate_of_connection(struct rank *rank, const struct world *other);
/* It may free the rank's world. */
void policy_on_exit(struct rank *rank, struct exit_report report, const char *text);
/* All its ranks have failed. */
void policy_on_lost_host(struct host *host, const char *why);
