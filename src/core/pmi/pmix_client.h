/* OLD: to be removed once no caller is left. */
#pragma once

#include "core/pmi/pmi.h"

#define pmix_client_abort pmi_abort_job
#define pmix_client_is_present pmi_has_launcher
