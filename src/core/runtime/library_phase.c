#include "core/runtime/library_phase.h"

_Atomic enum phase library_phase = PHASE_BEFORE_INIT;
