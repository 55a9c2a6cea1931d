#include "core/rma/direct_fence.h"

#include "core/engine/engine.h"
#include "core/progress/wait.h"
#include "core/rma/lost_member.h"
#include "core/rma/packet_origin.h"
#include "core/rma/packet_target.h"
#include "core/rma/window_wait_description.h"

void direct_fence_note_arrival(struct window_member *origin)
{
    struct window *window = origin->window;
    int arrived = 0;
    origin->has_fenced = true;
    MEMBERS_FOREACH (&window->members, member)
        arrived += member->has_fenced;
    if (arrived < window->comm->size - 1)
        return;
    window->arrived_fences++;
    MEMBERS_FOREACH (&window->members, member) {
        member->has_fenced = false;
        target_resume(member);
    }
}

struct fence_wait {
    struct window *window;
    struct process *finalizing; /* a member that will never call the fence, or NULL */
    int error;
};

static bool is_awaited(const struct window_member *member)
{
    return !member->has_fenced && member->rank != member->window->comm->rank;
}

static bool is_fence_over(void *subject)
{
    struct fence_wait *wait = subject;
    if (wait->window->arrived_fences) {
        wait->window->arrived_fences--;
        return true;
    }
    wait->error = window_check_all_can_serve(wait->window);
    if (!wait->error && wait->finalizing)
        wait->error = process_explain_finalizing(wait->finalizing);
    return wait->error != MPI_SUCCESS;
}

static void describe_fence(void *subject, struct wait_description *description)
{
    const struct window *window = ((const struct fence_wait *)subject)->window;
    wait_description_begin(description, WAIT_ALL_OF);
    MEMBERS_FOREACH (&window->members, member)
        if (is_awaited(member))
            window_wait_add(description, WAIT_PEER_CALL, window, member->rank);
    wait_description_end(description);
}

/* A member whose last packets are held here may have made its call already. */
static void ask_if_finalizing(void *subject)
{
    struct fence_wait *wait = subject;
    MEMBERS_FOREACH (&wait->window->members, member)
        if (is_awaited(member) && process_is_finalizing(member->process) && !member->held)
            wait->finalizing = member->process;
}

int direct_fence(struct window *window)
{
    static const struct wait_class class = {
        .is_over = is_fence_over, .describe = describe_fence, .stalled = ask_if_finalizing};
    int self = window->comm->rank, size = window->comm->size;
    progress_check_events(library_progress);
    struct fence_wait wait = {.window = window, .error = window_check_all_can_serve(window)};
    if (wait.error || size == 1)
        return wait.error;
    for (int distance = 1; distance < size; distance++)
        origin_send_control(window_member(window, (self + distance) % size), PACKET_FENCE, 0);
    wait_until(library_progress, &class, &wait);
    /* The others' fences must not depend on a later call by this process. */
    for (int distance = 1; distance < size && !wait.error; distance++)
        origin_wait_until_sent(window_member(window, (self + distance) % size));
    return wait.error;
}
