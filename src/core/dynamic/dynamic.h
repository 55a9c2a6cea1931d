/* OLD: to be removed once no caller is left. */
#pragma once

#include "base/agent_link.h"
#include "core/dynamic/connected_worlds.h"
#include "core/dynamic/intercomm_create.h"

#define dynamic_is_connected connected_worlds_exist
void dynamic_hear(const struct link_message *message, const void *payload, size_t bytes);
