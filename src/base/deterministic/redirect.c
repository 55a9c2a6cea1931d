#include "base/deterministic/redirect.h"

#include "base/deterministic/redirect_descriptors.h"
#include "base/deterministic/redirect_signals.h"
#include "base/deterministic/redirect_threads.h"
#include "base/deterministic/redirect_time.h"

bool redirect_own_calls(void)
{
    static const char own_address;
    return redirect_time(&own_address) && redirect_descriptors(&own_address) &&
           redirect_threads(&own_address) && redirect_signals(&own_address);
}
