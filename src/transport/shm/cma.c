/* The receiver reads. If the sender is polling meanwhile, it writes half. That takes one compare-and-swap to
 * claim. The get is not over before a claimed half is done or the sender is certainly dead, but if that takes
 * long, as when the sender is stopped, the receiver goes on with its other work.
 *
 * A sender may deregister a region without asking, as when its send fails, and then reuse the buffer. It
 * counts such cancellations, and the receiver checks after the copy that the count has not changed.
 *
 * The process id of a peer that has died may pass to another process, and one that calls exec keeps it. So
 * each read also fetches the peer's own id from its memory, and a write is made only for a request that is
 * too young for its id to have passed on. */
#include "transport/shm/cma.h"

#include "base/long_copy.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/valgrind.h"
#include "transport/shm/doorbell.h"
#include "transport/shm/wakeup.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/uio.h>

enum { REGION_ADDRESS, REGION_CANCELLATIONS };
/* The low bits of a request's state; the rest count the requests. */
enum { REQUEST_OPEN = 1, REQUEST_CLAIMED, REQUEST_DONE, REQUEST_FAILED, REQUEST_STEP = 8 };
enum { MAX_COPY = 8 * 1024 * 1024, STAGING_BYTES = 128 * 1024 };
#define HELP_SPIN_TIME (2 * MILLISECOND)
#define MAX_REQUEST_AGE (10 * MILLISECOND)

bool cma_register_buffer(struct channel *channel, const void *buffer, UNUSED size_t bytes,
                         struct channel_region *region)
{
    struct shm_pair *pair = pair_of(channel);
    *region = (struct channel_region){
        {[REGION_ADDRESS] = (uintptr_t)buffer, [REGION_CANCELLATIONS] = pair->out.control->cancellations}};
    pair->registered++;
    pair->transport->registered++;
    return true;
}

bool cma_deregister_buffer(struct channel *channel, UNUSED const struct channel_region *region, bool get_done)
{
    struct shm_pair *pair = pair_of(channel);
    assert(pair->registered > 0);
    pair->registered--;
    pair->transport->registered--;
    if (get_done)
        return true;
    pair->out.control->cancellations++;
    /* The caller may now write to the buffer. A reader that sees those writes must see the count too. */
    atomic_thread_fence(memory_order_release);
    return true;
}

static struct iovec span(uint64_t address, size_t bytes)
{
    return (struct iovec){.iov_base = (void *)(uintptr_t)address, .iov_len = bytes};
}

static bool has_copied(struct shm_pair *pair, ssize_t result, size_t bytes)
{
    /* Yama or seccomp may forbid it. The engine then sends the bytes in frames. */
    if (result < 0 && (errno == EPERM || errno == ENOSYS))
        pair->cma_forbidden = true;
    return result == (ssize_t)bytes;
}

static bool read_from_peer(struct shm_pair *pair, uint64_t destination, uint64_t source, size_t bytes)
{
    struct process_id id = {0};
    struct iovec local[] = {span((uintptr_t)&id, sizeof id), span(destination, bytes)};
    struct iovec remote[] = {span(pair->peer_id_location, sizeof id), span(source, bytes)};
    ssize_t result = process_vm_readv(pair->pid, local, array_length(local), remote, array_length(remote), 0);
    return has_copied(pair, result, sizeof id + bytes) && process_id_equal(id, pair->peer);
}

/* For addresses between which the kernel's copy is slow; see long_copy.h. */
static bool read_through_staging(struct shm_pair *pair, uint64_t destination, uint64_t source, size_t bytes)
{
    if (!pair->transport->staging)
        pair->transport->staging = memory_allocate(SEGMENT_PAGE_BYTES + STAGING_BYTES);
    /* As far into its page as the source. */
    char *staging =
        pair->transport->staging + (source - (uintptr_t)pair->transport->staging) % SEGMENT_PAGE_BYTES;
    for (size_t done = 0; done < bytes; done += STAGING_BYTES) {
        size_t part = MIN(bytes - done, STAGING_BYTES);
        if (!read_from_peer(pair, (uintptr_t)staging, source + done, part))
            return false;
        long_copy((void *)(uintptr_t)(destination + done), staging, part);
    }
    return true;
}

static bool write_to_peer(struct shm_pair *pair, uint64_t destination, uint64_t source, size_t bytes)
{
    struct iovec local = span(source, bytes);
    struct iovec remote = span(destination, bytes);
    return has_copied(pair, process_vm_writev(pair->pid, &local, 1, &remote, 1, 0), bytes);
}

static bool may_copy(const struct shm_pair *pair)
{
    return pair->state < PAIR_DRAINING && pair->pid && !pair->cma_forbidden;
}

bool cma_serve_request(struct shm_pair *pair)
{
    struct cma_request *request = &pair->out.control->copy;
    uint64_t state = atomic_load_explicit(&request->state, memory_order_acquire);
    if (state % REQUEST_STEP != REQUEST_OPEN || !may_copy(pair) ||
        request->cancellations != pair->out.control->cancellations)
        return false;
    /* The age is negative if the peer has a time namespace of its own. */
    int64_t age = clock_now() - request->made_at;
    if (age < 0 || age > MAX_REQUEST_AGE)
        return false;
    uint64_t base = state - REQUEST_OPEN;
    if (!atomic_compare_exchange_strong(&request->state, &state, base + REQUEST_CLAIMED))
        return false;
    bool copied = write_to_peer(pair, request->destination, request->source, request->bytes);
    request->state = base + (copied ? REQUEST_DONE : REQUEST_FAILED);
    return true;
}

static bool is_claimed(const struct shm_pair *pair)
{
    return pair->in.control->copy.state % REQUEST_STEP == REQUEST_CLAIMED;
}

static bool has_been_helped(const struct shm_pair *pair)
{
    const struct cma_request *request = &pair->in.control->copy;
    if (request->state % REQUEST_STEP != REQUEST_DONE)
        return false;
    /* Valgrind does not see what another process writes. */
    (void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(request->destination, request->bytes);
    return true;
}

/* Returns the request's state. */
static uint64_t ask_for_help(struct shm_pair *pair, uint64_t destination, uint64_t source, size_t bytes,
                             uint64_t cancellations)
{
    struct cma_request *request = &pair->in.control->copy;
    uint64_t open = (request->state / REQUEST_STEP + 1) * REQUEST_STEP + REQUEST_OPEN;
    atomic_store_explicit(&request->source, source, memory_order_relaxed);
    atomic_store_explicit(&request->destination, destination, memory_order_relaxed);
    atomic_store_explicit(&request->bytes, bytes, memory_order_relaxed);
    atomic_store_explicit(&request->cancellations, cancellations, memory_order_relaxed);
    atomic_store_explicit(&request->made_at, clock_now(), memory_order_relaxed);
    atomic_store_explicit(&request->state, open, memory_order_release);
    if (doorbell_is_needed(pair))
        doorbell_ring_quietly(pair);
    return open;
}

/* If the sender's half is late, the pair's get is left pending, and the result is that of the other half. */
static bool copy_together(struct shm_pair *pair, uint64_t destination, uint64_t source, size_t bytes,
                          uint64_t cancellations)
{
    /* Each process takes the same half whichever way the message goes, so that a buffer which goes back and
     * forth stays in the same caches. */
    size_t cut = bytes / 2 / SEGMENT_PAGE_BYTES * SEGMENT_PAGE_BYTES;
    bool first_is_mine = process_id_precedes(pair->transport->setup.self, pair->peer);
    size_t my_start = first_is_mine ? 0 : cut;
    size_t my_bytes = first_is_mine ? cut : bytes - cut;
    size_t their_start = first_is_mine ? cut : 0;
    size_t their_bytes = bytes - my_bytes;

    uint64_t open =
        ask_for_help(pair, destination + their_start, source + their_start, their_bytes, cancellations);
    bool copied = read_from_peer(pair, destination + my_start, source + my_start, my_bytes);
    /* Takes the request back, unless the peer has claimed it. */
    atomic_compare_exchange_strong(&pair->in.control->copy.state, &open, open - REQUEST_OPEN);
    int64_t spin_end = clock_now() + HELP_SPIN_TIME;
    while (is_claimed(pair) && !pair->get.is_pending)
        pair->get.is_pending = clock_now() > spin_end;
    if (pair->get.is_pending || has_been_helped(pair))
        return copied;
    return copied && read_from_peer(pair, destination + their_start, source + their_start, their_bytes);
}

/* A process that has registered a buffer too is probably in an exchange, and then its peer is busy copying.
 */
static bool may_get_help(const struct shm_pair *pair)
{
    return !pair->transport->setup.oversubscribed && !pair->transport->registered && !pair->get.is_pending;
}

static bool is_region_intact(const struct shm_pair *pair, uint64_t cancellations)
{
    /* The count is read after the bytes. This pairs with the fence in cma_deregister_buffer. */
    atomic_thread_fence(memory_order_acquire);
    return !pair->in.control->is_closed && pair->in.control->cancellations == cancellations;
}

enum get_result cma_get(struct channel *channel, const struct channel_region *region, void *destination,
                        size_t bytes, void *cookie)
{
    struct shm_pair *pair = pair_of(channel);
    uint64_t cancellations = region->words[REGION_CANCELLATIONS];
    if (!may_copy(pair) || !is_region_intact(pair, cancellations))
        return GET_REFUSED;
    bool was_pending = pair->get.is_pending;
    bool copied = true;
    for (size_t done = 0; done < bytes && copied; done += MAX_COPY) {
        size_t part = MIN(bytes - done, MAX_COPY);
        uint64_t to = (uintptr_t)destination + done;
        uint64_t from = region->words[REGION_ADDRESS] + done;
        if (long_copy_string_is_slow(to, from))
            copied = read_through_staging(pair, to, from, part);
        else if (part >= (size_t)settings.shm_split_copy && may_get_help(pair))
            copied = copy_together(pair, to, from, part, cancellations);
        else
            copied = read_from_peer(pair, to, from, part);
    }
    if (pair->get.is_pending == was_pending)
        return copied && is_region_intact(pair, cancellations) ? GET_DONE : GET_REFUSED;
    pair->get = (struct pending_get){
        .is_pending = true, .has_copied_rest = copied, .cancellations = cancellations, .cookie = cookie};
    shm_retry_later(pair->transport);
    wakeup_self(pair->transport);
    return GET_PENDING;
}

static bool may_still_write(struct shm_pair *pair)
{
    return is_claimed(pair) && !wakeup_finds_peer_gone(pair);
}

bool cma_continue_pending_get(struct shm_pair *pair)
{
    if (may_still_write(pair)) {
        shm_retry_later(pair->transport);
        return false;
    }
    pair->get.is_pending = false;
    bool succeeded =
        pair->get.has_copied_rest && has_been_helped(pair) && is_region_intact(pair, pair->get.cancellations);
    pair->transport->setup.events->get_done(&pair->channel, pair->get.cookie, succeeded);
    return true;
}

/* This is no wait of the engine's: the peer is about to make, or is inside, one system call, and needs
 * nothing of any process to finish it. */
void cma_abandon_pending_get(struct shm_pair *pair)
{
    while (pair->get.is_pending && may_still_write(pair))
        poll(NULL, 0, SHM_RETRY_INTERVAL / MILLISECOND);
    pair->get.is_pending = false;
}
