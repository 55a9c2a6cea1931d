/* OLD: to be removed once no caller is left. */
#pragma once

#include "core/dynamic/connected_worlds.h"
#include "core/dynamic/intercomm_create.h"

#define dynamic_is_connected connected_worlds_exist
