#include "launcher/front/host_monitor.h"

#include "base/clock.h"
#include "base/settings.h"
#include "launcher/common/system.h"
#include "launcher/front/events.h"
#include "launcher/front/services.h"

/* After a short cut, TCP can pause for as long again. So a host's own silence counts only after this many
 * timeouts, and after one if the ranks, whose datagrams do not pause, find it silent too. */
enum { UNCONFIRMED_TIMEOUTS = 3 };

static void (*lose_host)(struct host *host, const char *why);
static ev_timer round_timer;
static int64_t due;

static void make_round(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    int64_t now = clock_now(), timeout = settings.failure_timeout, lateness = now > due ? now - due : 0;
    for (struct host *host = job.hosts; host < job.hosts + job.list.count; host++) {
        if (host->state != HOST_READY)
            continue;
        host->heard = host->heard + lateness < now ? host->heard + lateness : now;
        if ((now - host->heard) / (host->is_accused ? 1 : UNCONFIRMED_TIMEOUTS) >= timeout)
            lose_host(host, "went silent");
        else
            wire_send(&host->wire, (struct wire_message){.type = WIRE_PROBE}, NULL, 0);
    }
    due = now + timeout / 10;
    timer_arm(&round_timer, make_round, to_seconds(timeout / 10));
}

void host_monitor_start(void (*lose)(struct host *host, const char *why))
{
    lose_host = lose;
    due = clock_now();
    for (struct host *host = job.hosts; host < job.hosts + job.list.count; host++)
        host->heard = due;
    if (settings.failure_timeout != NEVER)
        make_round(EV_DEFAULT, &round_timer, 0);
}

/* A host that can send but not hear accuses everybody, so the accuser's host must answer first. */
void host_monitor_hear_accusation(const struct rank *accuser, struct process_id accused)
{
    wire_send(&accuser->host->wire,
              (struct wire_message){.type = WIRE_PROBE, .rank = accuser->id, .link.subject = accused}, NULL,
              0);
}

void host_monitor_hear_probed(struct host *host, const struct wire_message *message)
{
    host->heard = clock_now();
    host->is_accused = false;
    const struct rank *accuser = job_find_rank(message->rank);
    struct rank *accused = job_find_rank(message->link.subject);
    if (!accuser || accuser->is_gone || accuser->is_condemned || job.is_cut_short)
        return;
    if (!accused || accused->is_gone) {
        services_tell_death(
            accused ? accused : &(struct rank){.id = message->link.subject, .cause = TERMINATION_FINALIZED},
            accuser->id);
        return;
    }
    events_write(accuser, "accuse", "{s:[i, i]}", "subject", accused->world->number, (int)accused->id.rank);
    accused->is_condemned = accused->host->is_accused = true;
    wire_send(&accused->host->wire, (struct wire_message){.type = WIRE_FENCE, .rank = accused->id}, NULL, 0);
}
