#include "transport/ofi/cq_poll.h"

#include "transport/ofi/busy_list.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/provider_socket.h"
#include "transport/ofi/provider_syscalls.h"

#include <errno.h>

enum { COMPLETION_BATCH = 16 };

void cq_poll_clear_errors(const struct ofi_transport *ofi)
{
    if (ofi->reset_watch >= 0)
        socket_forget_resets(ofi->reset_watch);
    /* The provider tcp consults errno when a handshake meets the end of the file, and with an old EAGAIN
     * there it tries again for ever. */
    errno = 0;
}

static void complete(void *context, size_t bytes, bool succeeded)
{
    struct ofi_operation *operation = context;
    if (operation && operation->connection->state != CONNECTION_CLOSED)
        operation->complete(operation, bytes, succeeded);
}

bool cq_poll(struct ofi_transport *ofi)
{
    struct fi_cq_msg_entry entries[COMPLETION_BATCH];
    cq_poll_clear_errors(ofi);
    ssize_t count = fi_cq_read(ofi->provider.completions, entries, COMPLETION_BATCH);
    if (count == -FI_EAVAIL) {
        struct fi_cq_err_entry error = {0};
        if (fi_cq_readerr(ofi->provider.completions, &error, 0) <= 0)
            return true;
        const struct ofi_operation *operation = error.op_context;
        if (operation)
            connection_note_error(operation->connection, error.err);
        complete(error.op_context, 0, false);
    } else if (count <= 0) {
        return true;
    }
    for (ssize_t i = 0; i < count; i++)
        complete(entries[i].op_context, entries[i].len, true);
    ofi->progressed = true;
    busy_list_wake_sleeper(ofi);
    return false;
}

/* The provider tcp writes to the socket within fi_send, and queues the completion there. But fi_cq_read first
 * polls all the sockets, which would make two system calls of each blocking send. */
void cq_poll_sends(struct ofi_transport *ofi)
{
    bool needs_no_system_call =
        ofi->provider.uses_sockets && ofi->reset_watch < 0 && provider_syscalls_can_skip_poll();
    if (!needs_no_system_call)
        return;
    provider_syscalls_skip_poll(true);
    cq_poll(ofi);
    provider_syscalls_skip_poll(false);
}
