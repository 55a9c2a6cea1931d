#include "core/rma/active_target.h"

#include "core/coll/coll.h"
#include "core/engine/engine.h"
#include "core/progress/wait.h"
#include "core/rma/direct_fence.h"
#include "core/rma/epoch.h"
#include "core/rma/epoch_signal.h"
#include "core/rma/lost_member.h"
#include "core/rma/packet_origin.h"
#include "core/rma/window_wait_description.h"

static int first_of(int error, int next_error)
{
    return error ? error : next_error;
}

int rma_fence(int assertion, struct window *window)
{
    int error = epoch_check_assertion(assertion, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                                                     MPI_MODE_NOSUCCEED);
    if (error)
        return error;
    if (window->lock_count || window->is_started || window->is_posted)
        return error_detail(MPI_ERR_RMA_SYNC, "another epoch is open");
    bool is_direct = direct_fence_suits(window);
    if (window->has_fence_operation)
        error = epoch_complete_all_operations(window, !is_direct);
    window->is_fenced = !(assertion & MPI_MODE_NOSUCCEED);
    window->has_fence_operation = false;
    return first_of(error, is_direct ? direct_fence(window) : coll_barrier(window->comm, &coll_blocking));
}

/* A signal in a segment wakes nobody, so a wait for one sleeps this long at a time, until it has stalled. */
#define MAX_SLEEP (100 * MICROSECOND)

/* MPI_Win_start waits for a SIGNAL_POST from each member of its group, and MPI_Win_wait for a
 * SIGNAL_COMPLETE. */
struct group_wait {
    struct window *window;
    enum epoch_signal signal;
    struct window_member *member; /* those before it are dealt with */
    bool is_finalizing;           /* that member is in MPI_Finalize, so its signal will never come */
    bool has_stalled;
    int error; /* the first */
};

static bool is_in_group(const struct group_wait *wait, const struct window_member *member)
{
    return wait->signal == SIGNAL_POST ? member->is_started : member->is_exposed;
}

/* Matches the signal of the current member, or notes why it cannot come. False if it still may. */
static bool settle_current_member(struct group_wait *wait)
{
    if (!is_in_group(wait, wait->member))
        return true;
    if (signal_has_arrived(wait->member, wait->signal)) {
        wait->member->matched_signals[wait->signal]++;
        return true;
    }
    int error = wait->is_finalizing ? process_explain_finalizing(wait->member->process)
                                    : window_check_member(wait->window, wait->member->rank);
    if (!error) {
        origin_watch(wait->member);
        return false;
    }
    wait->error = first_of(wait->error, error);
    return true;
}

static bool is_group_wait_over(void *subject)
{
    struct group_wait *wait = subject;
    for (; wait->member; wait->member = wait->member->hh.next) {
        if (!settle_current_member(wait))
            return false;
        wait->is_finalizing = false;
    }
    return true;
}

static void describe_group_wait(void *subject, struct wait_description *description)
{
    const struct group_wait *wait = subject;
    wait_description_begin(description, WAIT_ALL_OF);
    for (struct window_member *member = wait->member; member; member = member->hh.next) {
        bool is_lost = !process_is_live(member->process) || member->freed_error;
        if (is_in_group(wait, member) && !signal_has_arrived(member, wait->signal) && !is_lost)
            window_wait_add(description, WAIT_PEER_CALL, wait->window, member->rank);
    }
    wait_description_end(description);
}

/* A member whose last packets are held here has made its call already. */
static void ask_if_finalizing(void *subject)
{
    struct group_wait *wait = subject;
    wait->is_finalizing = process_is_finalizing(wait->member->process) && !wait->member->held;
}

static bool is_over_or_has_stalled(void *subject)
{
    return is_group_wait_over(subject) || ((const struct group_wait *)subject)->has_stalled;
}

static void note_stall(void *subject)
{
    ((struct group_wait *)subject)->has_stalled = true;
}

static int wait_for_group(struct window *window, enum epoch_signal signal)
{
    static const struct wait_class polling = {.is_over = is_over_or_has_stalled,
                                              .describe = describe_group_wait,
                                              .stalled = note_stall,
                                              .max_sleep = MAX_SLEEP};
    static const struct wait_class sleeping = {
        .is_over = is_group_wait_over, .describe = describe_group_wait, .stalled = ask_if_finalizing};
    struct group_wait wait = {.window = window, .signal = signal, .member = window->members.all};
    if (window->segment)
        wait_until(library_progress, &polling, &wait);
    if (wait.member) {
        signal_begin_sleeping(window);
        wait_until(library_progress, &sleeping, &wait);
        signal_end_sleeping(window);
    }
    return wait.error;
}

static struct window_member *member_in_group(struct window *window, const struct group *group, int rank)
{
    return window_member(window, group_rank_of_id(window->comm->group, group_member_id(group, rank)));
}

static int check_arguments(const struct window *window, const struct group *group, int assertion, int allowed)
{
    int error = epoch_check_assertion(assertion, allowed);
    if (!error && group_find_outsider(group, window->comm->group))
        error = error_detail(MPI_ERR_GROUP, "group has a member that is not in the window");
    return error;
}

int rma_post(struct group *group, int assertion, struct window *window)
{
    int error =
        check_arguments(window, group, assertion, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT);
    if (error)
        return error;
    if (window->is_posted)
        return error_detail(MPI_ERR_RMA_SYNC, "an exposure epoch is open already");
    window->is_posted = true;
    for (int i = 0; i < group->size; i++) {
        struct window_member *member = member_in_group(window, group, i);
        member->is_exposed = true;
        if (!(assertion & MPI_MODE_NOCHECK))
            signal_send(member, SIGNAL_POST);
    }
    return MPI_SUCCESS;
}

int rma_start(struct group *group, int assertion, struct window *window)
{
    int error = check_arguments(window, group, assertion, MPI_MODE_NOCHECK);
    if (!error)
        error = epoch_begin_access(window, false);
    if (error)
        return error;
    window->is_started = true;
    for (int i = 0; i < group->size; i++)
        member_in_group(window, group, i)->is_started = true;
    return assertion & MPI_MODE_NOCHECK ? MPI_SUCCESS : wait_for_group(window, SIGNAL_POST);
}

static void send_completion(struct window_member *target)
{
    if (target->window->only_target_knows_range && target->needs_flush)
        origin_send_control(target, PACKET_FLUSH, 0);
    signal_send(target, SIGNAL_COMPLETE);
}

int rma_complete(struct window *window)
{
    if (!window->is_started)
        return error_detail(MPI_ERR_RMA_SYNC, "MPI_Win_start has not been called");
    window->is_started = false;
    MEMBERS_FOREACH (&window->members, target)
        if (target->is_started)
            send_completion(target);
    int error = MPI_SUCCESS;
    MEMBERS_FOREACH (&window->members, target) {
        if (!target->is_started)
            continue;
        /* The target's MPI_Win_wait must not depend on a later call by this process. */
        origin_wait_until_sent(target);
        error = first_of(error, origin_wait_for_replies(target));
        target->is_started = false;
    }
    return error;
}

static int check_posted(const struct window *window)
{
    return window->is_posted ? MPI_SUCCESS
                             : error_detail(MPI_ERR_RMA_SYNC, "MPI_Win_post has not been called");
}

int rma_wait(struct window *window)
{
    int error = check_posted(window);
    if (error)
        return error;
    window->is_posted = false;
    error = wait_for_group(window, SIGNAL_COMPLETE);
    MEMBERS_FOREACH (&window->members, member)
        member->is_exposed = false;
    return error;
}

int rma_test(struct window *window, int *flag)
{
    int error = check_posted(window);
    if (error)
        return error;
    progress_poll(library_progress);
    *flag = true;
    MEMBERS_FOREACH (&window->members, member) {
        if (!member->is_exposed || signal_has_arrived(member, SIGNAL_COMPLETE) ||
            window_check_member(window, member->rank))
            continue;
        *flag = false;
        origin_watch(member);
    }
    if (*flag)
        return rma_wait(window);
    wait_yield_after_test(library_progress);
    return MPI_SUCCESS;
}
