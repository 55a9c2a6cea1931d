#include "core/checker/requests.h"

#include "base/memory.h"
#include "core/checker/finding.h"
#include "core/engine/library_engine.h"
#include "core/engine/transfer.h"

#include <stdio.h>

/* Each request gets an integer handle, which it loses when it is released. So the table of those handles
 * knows which requests exist, and waits and tests need not tell this module. Here is the function that made
 * each. */
static enum call *creators;
static size_t creator_count;

void checker_note_request(struct request *request, enum call function)
{
    size_t index = (size_t)object_to_integer(request) - OBJECT_PREDEFINED_LIMIT;
    if (unlikely(index >= creator_count)) {
        size_t larger = 2 * (index + 1);
        creators = memory_resize(creators, larger, sizeof *creators);
        memset(creators + creator_count, 0, (larger - creator_count) * sizeof *creators);
        creator_count = larger;
    }
    creators[index] = function;
}

static _Noreturn void report(struct request *request, enum call creator)
{
    char envelope_text[MPI_MAX_ERROR_STRING / 2] = "";
    if (request->class->describe == transfer_describe && request->parent) {
        const struct envelope *envelope = &container_of(request, struct transfer, request)->envelope;
        if (envelope->peer)
            snprintf(envelope_text, sizeof envelope_text, " (peer %s, tag %d, on %s)",
                     process_name(envelope->peer), envelope->tag,
                     finding_comm_name((struct comm *)request->parent));
    }
    finding_report(
        "a request is left: %s has called MPI_Finalize, but has not completed its %s%s with a wait "
        "or a test",
        process_name(library_engine->self), call_name(creator), envelope_text);
}

void checker_report_active_requests(void)
{
    for (size_t index = 0; index < creator_count; index++) {
        struct request *request = object_from_integer(OBJECT_PREDEFINED_LIMIT + (int)index);
        if (request && request->object.kind == OBJECT_REQUEST && request->active && !request->orphaned)
            report(request, creators[index]);
    }
}
