/* Numbered messages in both directions, whose bytes follow from their numbers. */
#pragma once

#include "simulation.h"

struct tree_message wrap(const struct agent_message *head, bool has_text);
void check_message(const char *bytes, size_t count, uint32_t expected, uint32_t host);
void send_some_messages(void);
