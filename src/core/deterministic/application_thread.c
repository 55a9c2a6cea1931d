#include "core/deterministic/application_thread.h"

#include "base/deterministic/libc.h"
#include "base/deterministic/notice.h"
#include "base/deterministic/turn.h"
#include "base/thread.h"
#include "core/deterministic/spin_detection.h"

#include <sys/param.h>

#define FIRST_SPIN_SLEEP (100 * MICROSECOND)
#define LONGEST_SPIN_SLEEP (100 * MILLISECOND)

static _Atomic pid_t main_thread;
static THREAD_LOCAL pid_t own_id;
static THREAD_LOCAL unsigned depth;

static pid_t own_thread_id(void)
{
    if (!own_id)
        own_id = thread_id();
    return own_id;
}

static bool is_library_thread(void)
{
    return own_thread && own_thread != &own_process->threads[0];
}

void application_thread_adopt(void)
{
    main_thread = own_thread_id();
    own_thread = &own_process->threads[0];
}

bool application_thread_takes_turns(void)
{
    /* It may have loaded the library, which another has then initialized. */
    if (own_thread && !is_library_thread() && !depth && own_thread_id() != main_thread)
        own_thread = NULL;
    return own_thread != NULL;
}

void application_thread_enter(void)
{
    if (is_library_thread() || depth++)
        return;
    pid_t other = 0;
    bool has_entered = atomic_compare_exchange_strong(&own_process->entered_thread, &other, own_thread_id());
    while (other == TURN_REVOKED)
        libc.pause(); /* until the job has been ended */
    if (!has_entered)
        notice_refuse("order the threads of %s: one has called MPI while another was in MPI or asleep",
                      notice_name_of(own_process).text);
    own_thread = &own_process->threads[0];
    if (own_id == main_thread)
        spin_detection_suspend();
    static bool has_told;
    if (own_id != main_thread && !has_told) {
        has_told = true;
        notice_post("%s calls MPI from more than one thread, so the run replays only if they do not race",
                    notice_name_of(own_process).text);
    }
}

void application_thread_leave(void)
{
    if (is_library_thread() || !depth || --depth)
        return;
    if (own_id == main_thread)
        spin_detection_resume();
    else
        own_thread = NULL;
    own_process->entered_thread = 0;
}

bool application_thread_has_entered(void)
{
    return depth > 0;
}

/* Finding a spin takes milliseconds of real time, so the sleeps grow quickly. */
static void give_way_in_spin(void)
{
    static int64_t duration, last_end;
    duration = turn_now() == last_end ? MIN(4 * duration, LONGEST_SPIN_SLEEP) : FIRST_SPIN_SLEEP;
    application_thread_enter();
    turn_sleep(duration);
    application_thread_leave();
    last_end = turn_now();
}

void application_thread_watch_for_spins(void)
{
    if (own_thread_id() == main_thread)
        spin_detection_start(give_way_in_spin);
}
