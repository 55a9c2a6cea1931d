#include "core/rma/epoch_signal.h"

#include "core/rma/packet_origin.h"
#include "core/rma/segment_lock.h"
#include "core/rma/window.h"

#include <sys/param.h>

enum { CACHE_LINE = 64 };

/* Of one receiver. Each byte has one writer. A sender is never more than one epoch ahead, so a byte will do.
 */
struct signal_counts {
    _Atomic uint8_t sleepers; /* the receiver's threads: one in MPI_Win_start, and one in MPI_Win_wait */
    _Atomic uint8_t from[][EPOCH_SIGNALS];
};

static size_t bytes_per_receiver(int ranks)
{
    return roundup(sizeof(struct signal_counts) + (size_t)ranks * EPOCH_SIGNALS, CACHE_LINE);
}

size_t signal_segment_bytes(int ranks)
{
    return bytes_per_receiver(ranks) * (size_t)ranks;
}

static struct signal_counts *counts_of(const struct window *window, int rank)
{
    int ranks = window->comm->size;
    return (struct signal_counts *)((char *)window->segment + segment_lock_bytes(ranks) +
                                    (size_t)rank * bytes_per_receiver(ranks));
}

void signal_send(struct window_member *to, enum epoch_signal signal)
{
    const struct window *window = to->window;
    if (!window->segment) {
        origin_send_control(to, signal == SIGNAL_POST ? PACKET_POST : PACKET_COMPLETE, 0);
        return;
    }
    /* Both are sequentially consistent, so a receiver that goes to sleep is seen, or sees the count. */
    struct signal_counts *counts = counts_of(window, to->rank);
    counts->from[window->comm->rank][signal]++;
    if (counts->sleepers)
        origin_send_control(to, PACKET_WAKE, 0);
}

bool signal_has_arrived(const struct window_member *from, enum epoch_signal signal)
{
    const struct window *window = from->window;
    uint8_t count = window->segment ? counts_of(window, window->comm->rank)->from[from->rank][signal]
                                    : from->arrived_signals[signal];
    return count != from->matched_signals[signal];
}

void signal_begin_sleeping(struct window *window)
{
    if (window->segment)
        counts_of(window, window->comm->rank)->sleepers++;
}

void signal_end_sleeping(struct window *window)
{
    if (window->segment)
        counts_of(window, window->comm->rank)->sleepers--;
}
