/* Large messages, copied once, from the sender's memory straight into the receiver's.
 *
 * The receiver reads. If the sender is polling meanwhile, it writes half. That takes one compare-and-swap to
 * claim, and the receiver waits only for a claimed half, until it is done or the sender is certainly dead.
 *
 * A sender may withdraw a region without asking, so the receiver checks afterwards that none was withdrawn.
 */
#include "base/clock.h"
#include "base/valgrind.h"
#include "transport/shared/pair.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/uio.h>

enum { REGION_ADDRESS, REGION_WITHDRAWALS };
/* The low bits of a copy order's state; the rest count the orders. */
enum { ORDER_OPEN = 1, ORDER_CLAIMED, ORDER_DONE, ORDER_FAILED, ORDER_STEP = 8 };
enum { PAGE_BYTES = 4096, SHARED_COPY_LEAST = 48 * 1024, COPY_MOST = 8 * 1024 * 1024 };
#define HELP_SPIN_TIME (2 * MILLISECOND)

bool pair_register_buffer(struct channel *channel, const void *buffer, UNUSED size_t bytes,
                          struct region *region)
{
    struct pair *pair = container_of(channel, struct pair, channel);
    *region = (struct region){
        {[REGION_ADDRESS] = (uintptr_t)buffer, [REGION_WITHDRAWALS] = pair->mine->withdrawals}};
    pair->exposed++;
    return true;
}

bool pair_deregister_buffer(struct channel *channel, UNUSED const struct region *region, bool get_done)
{
    struct pair *pair = container_of(channel, struct pair, channel);
    pair->exposed--;
    if (get_done)
        return true;
    pair->mine->withdrawals++;
    /* The caller may now write to the buffer. A reader that sees those writes must see the count too. */
    atomic_thread_fence(memory_order_release);
    return true;
}

/* While the socket is connected, the peer's process id cannot have passed to another process. */
static bool has_hung_up(const struct pair *pair, int milliseconds)
{
    return poll(&(struct pollfd){.fd = pair->socket, .events = POLLRDHUP}, 1, milliseconds) > 0;
}

static bool copy(struct pair *pair, bool writing, uint64_t here, uint64_t there, size_t bytes)
{
    struct iovec local = {(void *)(uintptr_t)here, bytes}, remote = {(void *)(uintptr_t)there, bytes};
    ssize_t copied = (writing ? process_vm_writev : process_vm_readv)(pair->pid, &local, 1, &remote, 1, 0);
    if (copied < 0 && (errno == EPERM || errno == ENOSYS))
        pair->direct_forbidden = true;
    return copied == (ssize_t)bytes;
}

bool pair_help(struct pair *pair)
{
    struct copy_order *order = &pair->theirs->copy;
    uint64_t state = atomic_load_explicit(&order->state, memory_order_acquire);
    if (state % ORDER_STEP != ORDER_OPEN || pair->direct_forbidden ||
        order->withdrawals != pair->mine->withdrawals || has_hung_up(pair, 0))
        return false;
    uint64_t base = state - ORDER_OPEN;
    if (!atomic_compare_exchange_strong(&order->state, &state, base + ORDER_CLAIMED))
        return false;
    bool copied = copy(pair, true, order->source, order->destination, order->bytes);
    order->state = base + (copied ? ORDER_DONE : ORDER_FAILED);
    return true;
}

static bool await_help(struct pair *pair, uint64_t base)
{
    const struct copy_order *order = &pair->mine->copy;
    int64_t timeout = clock_now() + HELP_SPIN_TIME;
    while (order->state == base + ORDER_CLAIMED)
        if (clock_now() > timeout && (has_hung_up(pair, 1) || (kill(pair->pid, 0) != 0 && errno == ESRCH)))
            break;
    return order->state == base + ORDER_DONE;
}

static bool copy_together(struct pair *pair, uint64_t destination, uint64_t source, size_t bytes,
                          uint64_t withdrawals)
{
    /* Each process takes the same half whichever way the message goes, so that a buffer which goes back and
     * forth stays in the same caches. */
    size_t cut = bytes / 2 / PAGE_BYTES * PAGE_BYTES;
    bool first_is_mine = pair->mine == &pair->segment->sides[0];
    size_t my_start = first_is_mine ? 0 : cut, my_bytes = first_is_mine ? cut : bytes - cut;
    size_t their_start = first_is_mine ? cut : 0, their_bytes = bytes - my_bytes;

    struct copy_order *order = &pair->mine->copy;
    uint64_t base = (order->state / ORDER_STEP + 1) * ORDER_STEP, open = base + ORDER_OPEN;
    atomic_store_explicit(&order->source, source + their_start, memory_order_relaxed);
    atomic_store_explicit(&order->destination, destination + their_start, memory_order_relaxed);
    atomic_store_explicit(&order->bytes, their_bytes, memory_order_relaxed);
    atomic_store_explicit(&order->withdrawals, withdrawals, memory_order_relaxed);
    atomic_store_explicit(&order->state, open, memory_order_release);

    bool copied = copy(pair, false, destination + my_start, source + my_start, my_bytes);
    bool helped = !atomic_compare_exchange_strong(&order->state, &open, base) && await_help(pair, base);
    /* Valgrind does not see what another process writes. */
    if (helped)
        (void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(destination + their_start, their_bytes);
    return copied &&
           (helped || copy(pair, false, destination + their_start, source + their_start, their_bytes));
}

/* A process that has offered a message too is probably in an exchange, and then its peer is busy copying. */
static bool may_get_help(const struct shared_transport *transport)
{
    if (transport->setup.oversubscribed)
        return false;
    for (const struct pair *pair = transport->pairs; pair; pair = pair->next)
        if (pair->exposed)
            return false;
    return true;
}

enum get_result pair_get(struct channel *channel, const struct region *region, void *destination,
                         size_t bytes, UNUSED void *cookie)
{
    struct pair *pair = container_of(channel, struct pair, channel);
    uint64_t withdrawals = region->words[REGION_WITHDRAWALS];
    bool good =
        pair->state == PAIR_OPEN && !pair->direct_forbidden && pair->theirs->withdrawals == withdrawals;
    for (size_t done = 0, part; good && done < bytes; done += part) {
        part = bytes - done < COPY_MOST ? bytes - done : COPY_MOST;
        uint64_t to = (uintptr_t)destination + done, from = region->words[REGION_ADDRESS] + done;
        if (part >= SHARED_COPY_LEAST && may_get_help(pair->transport))
            good = copy_together(pair, to, from, part, withdrawals);
        else
            good = copy(pair, false, to, from, part);
    }
    /* The count is read after the bytes. This pairs with the fence in pair_deregister_buffer. */
    atomic_thread_fence(memory_order_acquire);
    return good && !has_hung_up(pair, 0) && pair->theirs->withdrawals == withdrawals ? GET_DONE : GET_REFUSED;
}
