#include "core/checker/checker.h"

#include "core/checker/call_exchange.h"
#include "core/checker/finding.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"

void checker_finalize(void)
{
    if (finding_is_excused_by_loss())
        return;
    checker_report_active_requests();
    /* A peer that waits below for this process must learn that it waits in vain. */
    engine_begin_finalize(library_engine);
    call_exchange_finish_all();
    checker_await_receives();
}
