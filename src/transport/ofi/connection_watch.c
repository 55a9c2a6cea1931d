#include "transport/ofi/connection_watch.h"

#include "base/clock.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_failure.h"

#include <errno.h>
#include <sys/param.h>

/* On FI_EP_RDM only a probe shows a loss. FI_EP_MSG reports it, and there a probe just frees memory. */
#define RDM_PROBE_PAUSE (10 * MILLISECOND)
#define MSG_PROBE_PAUSE (100 * MILLISECOND)
#define RDM_QUESTION_PAUSE (50 * MILLISECOND)
#define LONGEST_STALL (250 * MILLISECOND) /* without a probe */
#define LONGEST_PAUSE SECOND
/* A provider that is connecting says FI_EAGAIN. So does one whose peer is gone, for ever. */
#define EAGER_RETRY_TIME (20 * MILLISECOND)

enum {
    BACKOFF_DIVISOR = 4,
    BYTES_WORTH_FREEING = 16 << 10,
    QUESTIONS_PER_TIMEOUT = 8,
    TIMES_POLLING_TO_GIVE_UP = 3, /* the first answer may come just as the peer is back */
};

/* The longer the wait has been, the longer the pause. */
static int64_t pause_after(int64_t waited, int64_t shortest)
{
    return MIN(MAX(waited / BACKOFF_DIVISOR, shortest), LONGEST_PAUSE);
}

static int64_t shortest_probe_pause(const struct ofi_connection *connection)
{
    return connection->ofi->provider.kind->is_connected ? MSG_PROBE_PAUSE : RDM_PROBE_PAUSE;
}

/* After a reset that only one end has seen, a provider of FI_EP_RDM may refuse to connect again until the
 * other end sends something. The question makes it do so, and therefore comes early there. */
static int64_t next_question(const struct ofi_connection *connection, int64_t now)
{
    int64_t timeout = connection->ofi->timeout, since = connection->watch.silent_since;
    int64_t for_timeout = timeout ? MAX(since + timeout / 2, now + timeout / QUESTIONS_PER_TIMEOUT) : NEVER;
    if (connection->ofi->provider.kind->is_connected)
        return for_timeout;
    return MIN(for_timeout, now + pause_after(now - since, RDM_QUESTION_PAUSE));
}

static void restart_silence(struct ofi_connection *connection, int64_t now)
{
    struct ofi_watch *watch = &connection->watch;
    watch->packets_heard = connection->receiver.packets_heard;
    watch->silent_since = now;
    watch->ask_at = next_question(connection, now);
    watch->has_asked = false;
    watch->times_polling = 0;
}

static void restart_stall(struct ofi_connection *connection, int64_t now)
{
    struct ofi_watch *watch = &connection->watch;
    watch->acknowledged = connection->sender.replay.acknowledged;
    watch->sent_end = connection->sender.replay.sent_end;
    watch->stalled_since = now;
    watch->probe_at = now + shortest_probe_pause(connection);
}

void watch_turn_on(struct ofi_connection *connection)
{
    int64_t now = clock_now();
    connection->watch.is_on = true;
    restart_silence(connection, now);
    restart_stall(connection, now);
    busy_list_wake_by(connection, connection->watch.probe_at);
}

void watch_retry_soon(struct ofi_connection *connection)
{
    int64_t now = clock_now();
    watch_start(connection);
    if (!connection->sender.blocked_since)
        connection->sender.blocked_since = now;
    int64_t waited = now - connection->sender.blocked_since;
    if (waited < EAGER_RETRY_TIME)
        busy_list_add_retrying(connection);
    else
        busy_list_wake_by(connection, now + pause_after(waited, 0));
}

bool watch_has_heard(struct ofi_connection *connection, int64_t now)
{
    if (connection->watch.packets_heard == connection->receiver.packets_heard)
        return false;
    restart_silence(connection, now);
    return true;
}

/* An answer to a process that has died makes its kernel drop what it had not yet sent. So over TCP a probe
 * waits for a pause in the sending, and on FI_EP_MSG it needs a reason. */
static bool is_probe_due(const struct ofi_connection *connection, int64_t now)
{
    const struct ofi_transport *ofi = connection->ofi;
    const struct ofi_watch *watch = &connection->watch;
    const struct replay_sender *replay = &connection->sender.replay;
    bool is_in_pause = watch->sent_end == replay->sent_end || !ofi->provider.kind->uses_tcp;
    if (!ofi->provider.kind->is_connected)
        return is_in_pause || replay->is_suspended || now - watch->stalled_since >= LONGEST_STALL;
    bool is_long_silent = ofi->timeout && now - watch->silent_since >= ofi->timeout / QUESTIONS_PER_TIMEOUT;
    bool frees_memory = is_in_pause && replay->kept_bytes >= BYTES_WORTH_FREEING;
    return (is_long_silent || frees_memory) && !replay_is_probing(replay);
}

static int64_t check_stall(struct ofi_connection *connection, int64_t now)
{
    struct ofi_watch *watch = &connection->watch;
    const struct replay_sender *replay = &connection->sender.replay;
    if (watch->acknowledged != replay->acknowledged && !replay->is_suspended)
        restart_stall(connection, now);
    if (now < watch->probe_at)
        return watch->probe_at;
    watch->probe_at = now + pause_after(now - watch->stalled_since, shortest_probe_pause(connection));
    if (is_probe_due(connection, now)) {
        connection->sender.owes_probe = true;
        busy_list_add(connection);
    }
    watch->sent_end = replay->sent_end;
    return watch->probe_at;
}

static int64_t check_silence(struct ofi_connection *connection, int64_t now)
{
    struct ofi_transport *ofi = connection->ofi;
    struct ofi_watch *watch = &connection->watch;
    watch_has_heard(connection, now);
    if (now < watch->ask_at)
        return watch->ask_at;
    watch->ask_at = next_question(connection, now);
    if (watch->times_polling >= TIMES_POLLING_TO_GIVE_UP && now - watch->silent_since >= ofi->timeout) {
        connection_give_up(connection, ETIMEDOUT, "its host does not acknowledge what is sent to it");
    } else if (connection_raises_events(connection) && ofi->events->silent) {
        watch->has_asked = ofi->timeout && now - watch->silent_since >= ofi->timeout / 2;
        ofi->events->silent(&connection->channel);
    }
    return watch->ask_at;
}

int64_t watch_check(struct ofi_connection *connection, int64_t now)
{
    bool is_up = connection->link.state == LINK_UP;
    /* A packet that libfabric has not taken counts too. */
    const struct replay_sender *replay = &connection->sender.replay;
    if (is_up && !replay->kept && !replay->is_suspended && !connection->gets.requests) {
        connection->watch.is_on = false;
        return NEVER;
    }
    watch_start(connection);
    int64_t question_at = check_silence(connection, now);
    int64_t next_probe = is_up ? check_stall(connection, now) : NEVER;
    return MIN(question_at, next_probe);
}

void watch_note_peer_polling(struct ofi_connection *connection)
{
    struct ofi_watch *watch = &connection->watch;
    if (watch->has_asked)
        watch->times_polling++;
    watch->has_asked = false;
}
