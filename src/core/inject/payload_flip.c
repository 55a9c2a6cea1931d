#include "core/inject/payload_flip.h"

#include "base/settings.h"
#include "core/p2p/partition_pieces.h"
#include "core/progress/progress_thread.h"
#include "core/runtime/global_lock.h"

#include <limits.h>
#include <string.h>

/* By the index of the fault. */
static struct {
    _Atomic uint64_t bit; /* not yet reduced to the payload's length */
    _Atomic bool is_armed;
} flips[FAULT_LIMIT];

void payload_flip_arm(const struct fault *fault, int index, uint64_t firing)
{
    flips[index].bit =
        fault->amount >= 0 ? (uint64_t)fault->amount : fault_random(settings.seed, index, "bit", firing);
    flips[index].is_armed = true;
}

/* These calls exchange the library's own data, such as the members of a new communicator. A flip there would
 * test the library, not the program. */
static bool is_in_call_of_library(void)
{
    static const char *const prefixes[] = {
        "MPI_Init",   "MPI_Finalize",    "MPI_Session_", "MPI_Comm_", "MPI_Intercomm_", "MPI_Cart_",
        "MPI_Graph_", "MPI_Dist_graph_", "MPI_Win_",     "MPI_File_", "MPIX_"};
    if (progress_thread_is_current())
        return false;
    for (size_t i = 0; i < array_length(prefixes); i++)
        if (strncmp(global_lock.call, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static void begin_payload(struct payload_flip *flip, int source, uint64_t length)
{
    uint64_t spared = is_source_of_announcement(source) ? ANNOUNCEMENT_HEADER_BYTES : 0;
    *flip = (struct payload_flip){0};
    for (int i = 0; i < FAULT_LIMIT && length > spared && !flip->is_due; i++) {
        if (!flips[i].is_armed || is_in_call_of_library())
            continue;
        flips[i].is_armed = false;
        *flip = (struct payload_flip){
            .is_due = true, .spared_bytes = spared, .bit = flips[i].bit % ((length - spared) * CHAR_BIT)};
    }
}

void payload_flip_apply(struct payload_flip *flip, struct process_id peer, const struct frame_space *frame)
{
    const struct frame *header = frame->header;
    if (header->kind == FRAME_EAGER)
        begin_payload(flip, header->source, header->length);
    else if (header->kind == FRAME_DATA_FIRST)
        begin_payload(flip, header->data_first.source, header->length);
    else if (header->kind != FRAME_DATA)
        flip->is_due = false;
    if (!flip->is_due)
        return;
    uint64_t offset = flip->spared_bytes + flip->bit / CHAR_BIT - flip->bytes_passed;
    flip->bytes_passed += frame->payload_bytes;
    if (offset >= frame->payload_bytes)
        return;
    ((unsigned char *)frame->payload)[offset] ^= (unsigned char)(1U << flip->bit % CHAR_BIT);
    flip->is_due = false;
    trace_event((struct event){.kind = EVENT_FLIP, .subject = peer, .value = (int64_t)flip->bit});
}
