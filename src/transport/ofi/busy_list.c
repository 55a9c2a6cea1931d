#include "transport/ofi/busy_list.h"

#include <sys/eventfd.h>
#include <utlist.h>

void busy_list_wake_sleeper(struct ofi_transport *ofi)
{
    if (unlikely(ofi->armed) && !ofi->is_woken)
        ofi->is_woken = eventfd_write(ofi->wakeup_descriptor, 1) == 0;
}

static void list_as_busy(struct ofi_connection *connection, enum connection_activity activity)
{
    if (connection->activity == CONNECTION_IDLE)
        DL_APPEND2(connection->ofi->busy, connection, busy_prev, busy_next);
    connection->activity = activity;
}

void busy_list_add(struct ofi_connection *connection)
{
    if (connection->phase == PHASE_RETIRED)
        return;
    list_as_busy(connection, CONNECTION_HAS_WORK);
    busy_list_wake_sleeper(connection->ofi);
}

void busy_list_add_retrying(struct ofi_connection *connection)
{
    if (connection->activity != CONNECTION_IDLE || connection->phase == PHASE_RETIRED)
        return;
    list_as_busy(connection, CONNECTION_RETRYING);
    busy_list_wake_sleeper(connection->ofi);
}

void busy_list_remove(struct ofi_connection *connection)
{
    if (connection->activity != CONNECTION_IDLE)
        DL_DELETE2(connection->ofi->busy, connection, busy_prev, busy_next);
    connection->activity = CONNECTION_IDLE;
}

void busy_list_wake_by(struct ofi_connection *connection, int64_t time)
{
    if (time < connection->watch.deadline)
        connection->watch.deadline = time;
    if (time < connection->ofi->next_deadline) {
        connection->ofi->next_deadline = time;
        busy_list_wake_sleeper(connection->ofi);
    }
}
