#include "core/runtime/phase.h"

_Atomic enum phase library_phase = PHASE_BEFORE_INIT;
