/* The receiver reads. If the sender is polling meanwhile, it writes half. That takes one compare-and-swap to
 * claim, and the receiver waits only for a claimed half, until it is done or the sender is certainly dead.
 *
 * A sender may deregister a region without asking, as when its send fails, and then reuse the buffer. It
 * counts such cancellations, and the receiver checks after the copy that the count has not changed. */
#include "transport/shm/cma.h"

#include "base/clock.h"
#include "base/valgrind.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/uio.h>

enum { REGION_ADDRESS, REGION_CANCELLATIONS };
/* The low bits of a request's state; the rest count the requests. */
enum { REQUEST_OPEN = 1, REQUEST_CLAIMED, REQUEST_DONE, REQUEST_FAILED, REQUEST_STEP = 8 };
enum { PAGE_BYTES = 4096, MIN_SHARED_COPY = 48 * 1024, MAX_COPY = 8 * 1024 * 1024 };
#define HELP_SPIN_TIME (2 * MILLISECOND)

bool cma_register_buffer(struct channel *channel, const void *buffer, UNUSED size_t bytes,
                         struct channel_region *region)
{
    struct shm_pair *pair = pair_of(channel);
    *region = (struct channel_region){
        {[REGION_ADDRESS] = (uintptr_t)buffer, [REGION_CANCELLATIONS] = pair->mine->cancellations}};
    pair->registered++;
    return true;
}

bool cma_deregister_buffer(struct channel *channel, UNUSED const struct channel_region *region, bool get_done)
{
    struct shm_pair *pair = pair_of(channel);
    assert(pair->registered > 0);
    pair->registered--;
    if (get_done)
        return true;
    pair->mine->cancellations++;
    /* The caller may now write to the buffer. A reader that sees those writes must see the count too. */
    atomic_thread_fence(memory_order_release);
    return true;
}

/* While the socket is connected, the peer's process id cannot have passed to another process. */
static bool has_hung_up(const struct shm_pair *pair, int milliseconds)
{
    return poll(&(struct pollfd){.fd = pair->socket, .events = POLLRDHUP}, 1, milliseconds) > 0;
}

enum direction { FROM_PEER, TO_PEER };

static bool copy(struct shm_pair *pair, enum direction direction, uint64_t here, uint64_t there, size_t bytes)
{
    struct iovec local = {.iov_base = (void *)(uintptr_t)here, .iov_len = bytes};
    struct iovec remote = {.iov_base = (void *)(uintptr_t)there, .iov_len = bytes};
    ssize_t copied = direction == TO_PEER ? process_vm_writev(pair->pid, &local, 1, &remote, 1, 0)
                                          : process_vm_readv(pair->pid, &local, 1, &remote, 1, 0);
    /* Yama or seccomp may forbid it. The engine then sends the bytes in frames. */
    if (copied < 0 && (errno == EPERM || errno == ENOSYS))
        pair->cma_forbidden = true;
    return copied == (ssize_t)bytes;
}

bool cma_serve_request(struct shm_pair *pair)
{
    struct cma_request *request = &pair->theirs->copy;
    uint64_t state = atomic_load_explicit(&request->state, memory_order_acquire);
    if (state % REQUEST_STEP != REQUEST_OPEN || pair->cma_forbidden ||
        request->cancellations != pair->mine->cancellations || has_hung_up(pair, 0))
        return false;
    uint64_t base = state - REQUEST_OPEN;
    if (!atomic_compare_exchange_strong(&request->state, &state, base + REQUEST_CLAIMED))
        return false;
    bool copied = copy(pair, TO_PEER, request->source, request->destination, request->bytes);
    request->state = base + (copied ? REQUEST_DONE : REQUEST_FAILED);
    return true;
}

static bool peer_is_gone(const struct shm_pair *pair)
{
    return has_hung_up(pair, 1) || (kill(pair->pid, 0) != 0 && errno == ESRCH);
}

/* This is no wait of the engine's: the peer is inside one system call that writes to the destination, and
 * needs nothing of any process to finish. The buffer cannot be given back before then. */
static bool await_help(struct shm_pair *pair, uint64_t base)
{
    const struct cma_request *request = &pair->mine->copy;
    int64_t spin_end = clock_now() + HELP_SPIN_TIME;
    while (request->state == base + REQUEST_CLAIMED)
        if (clock_now() > spin_end && peer_is_gone(pair))
            break;
    return request->state == base + REQUEST_DONE;
}

static bool copy_together(struct shm_pair *pair, uint64_t destination, uint64_t source, size_t bytes,
                          uint64_t cancellations)
{
    /* Each process takes the same half whichever way the message goes, so that a buffer which goes back and
     * forth stays in the same caches. */
    size_t cut = bytes / 2 / PAGE_BYTES * PAGE_BYTES;
    bool first_is_mine = pair->mine == &pair->segment->sides[SHM_CONNECTOR];
    size_t my_start = first_is_mine ? 0 : cut;
    size_t my_bytes = first_is_mine ? cut : bytes - cut;
    size_t their_start = first_is_mine ? cut : 0;
    size_t their_bytes = bytes - my_bytes;

    struct cma_request *request = &pair->mine->copy;
    uint64_t base = (request->state / REQUEST_STEP + 1) * REQUEST_STEP;
    uint64_t open = base + REQUEST_OPEN;
    atomic_store_explicit(&request->source, source + their_start, memory_order_relaxed);
    atomic_store_explicit(&request->destination, destination + their_start, memory_order_relaxed);
    atomic_store_explicit(&request->bytes, their_bytes, memory_order_relaxed);
    atomic_store_explicit(&request->cancellations, cancellations, memory_order_relaxed);
    atomic_store_explicit(&request->state, open, memory_order_release);

    bool copied = copy(pair, FROM_PEER, destination + my_start, source + my_start, my_bytes);
    /* Takes the request back, unless the peer has claimed it. */
    bool is_claimed = !atomic_compare_exchange_strong(&request->state, &open, base);
    bool helped = is_claimed && await_help(pair, base);
    /* Valgrind does not see what another process writes. */
    if (helped)
        (void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(destination + their_start, their_bytes);
    return copied &&
           (helped || copy(pair, FROM_PEER, destination + their_start, source + their_start, their_bytes));
}

/* A process that has registered a buffer too is probably in an exchange, and then its peer is busy copying.
 */
static bool may_get_help(const struct shm_transport *transport)
{
    if (transport->setup.oversubscribed)
        return false;
    for (const struct shm_pair *pair = transport->pairs; pair; pair = pair->next)
        if (pair->registered)
            return false;
    return true;
}

enum get_result cma_get(struct channel *channel, const struct channel_region *region, void *destination,
                        size_t bytes, UNUSED void *cookie)
{
    struct shm_pair *pair = pair_of(channel);
    uint64_t cancellations = region->words[REGION_CANCELLATIONS];
    if (pair->state != PAIR_OPEN || pair->cma_forbidden || pair->theirs->cancellations != cancellations)
        return GET_REFUSED;
    for (size_t done = 0; done < bytes; done += MAX_COPY) {
        size_t part = MIN(bytes - done, MAX_COPY);
        uint64_t to = (uintptr_t)destination + done;
        uint64_t from = region->words[REGION_ADDRESS] + done;
        bool is_shared = part >= MIN_SHARED_COPY && may_get_help(pair->transport);
        bool copied = is_shared ? copy_together(pair, to, from, part, cancellations)
                                : copy(pair, FROM_PEER, to, from, part);
        if (!copied)
            return GET_REFUSED;
    }
    /* The count is read after the bytes. This pairs with the fence in cma_deregister_buffer. */
    atomic_thread_fence(memory_order_acquire);
    bool is_intact = !has_hung_up(pair, 0) && pair->theirs->cancellations == cancellations;
    return is_intact ? GET_DONE : GET_REFUSED;
}
