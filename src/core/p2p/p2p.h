/* Point-to-point communication as a whole, for the other chapters. */
#pragma once

#include "core/p2p/probe.h"
#include "core/p2p/receive.h"
#include "core/p2p/send.h"
#include "core/p2p/sendrecv.h"
