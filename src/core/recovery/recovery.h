/* User-level failure mitigation as a whole, for the other chapters. */
#pragma once

#include "core/recovery/agree_shrink.h"
#include "core/recovery/failure_ack.h"
#include "core/recovery/revocation.h"
