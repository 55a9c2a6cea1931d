/* Hands what the channels deliver to the part of the engine that it is for. */
#pragma once

#include "core/engine/peer.h"

extern const struct channel_events frame_dispatch_events;
