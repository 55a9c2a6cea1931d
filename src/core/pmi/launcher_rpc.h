/* OLD: to be removed once no caller is left. */
#pragma once

#include "core/pmi/pmi.h"

#define launcher_rpc_call(...) pmi_flush_reports()
