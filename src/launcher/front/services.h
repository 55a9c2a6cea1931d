/* What the front end does for ranks that ask: cards, names and PMIx fences. */
#pragma once

#include "launcher/front/job.h"

/* `card` is NULL for a rank that died without giving one. */
void services_take_card(struct rank *rank, const char *card);
void services_name(const struct rank *rank, const struct link_message *request, const char *payload,
                   size_t bytes);
void services_enter_fence(uint64_t world_id, const char *data, size_t bytes);
/* Withdraws the names that the rank published, and fails a fence that waits for it. */
void services_forget(const struct rank *rank);
/* Sends LINK_DEATH for a rank that is gone to these ranks. */
void services_tell_death(const struct rank *dead, struct process_id audience);
