#include "transport/ofi/cq_poll.h"

#include "transport/ofi/busy_list.h"
#include "transport/ofi/provider_socket.h"
#include "transport/ofi/provider_syscalls.h"

#include <errno.h>
#include <stdlib.h>

enum { COMPLETION_BATCH = 16 };

void cq_poll_clear_errors(const struct ofi_transport *ofi)
{
    if (ofi->reset_watch >= 0)
        socket_forget_resets(ofi->reset_watch);
    /* The provider tcp consults errno when a handshake meets the end of the file, and with an old EAGAIN
     * there it tries again for ever. */
    errno = 0;
}

static void complete(struct ofi_transport *ofi, void *context, size_t bytes, int error)
{
    struct ofi_operation *operation = context;
    if (operation)
        operation->complete(ofi, operation, bytes, error);
}

bool cq_poll_domain(struct ofi_transport *ofi, struct ofi_domain *domain)
{
    struct fi_cq_msg_entry entries[COMPLETION_BATCH];
    cq_poll_clear_errors(ofi);
    ssize_t count = fi_cq_read(domain->completions, entries, COMPLETION_BATCH);
    if (count == -FI_EAVAIL) {
        struct fi_cq_err_entry error = {0};
        if (fi_cq_readerr(domain->completions, &error, 0) <= 0)
            return true;
        /* Some providers give the error with a sign. */
        complete(ofi, error.op_context, 0, error.err ? abs(error.err) : FI_EIO);
    } else if (count <= 0) {
        return true;
    }
    for (ssize_t i = 0; i < count; i++)
        complete(ofi, entries[i].op_context, entries[i].len, 0);
    ofi->idle_since = 0;
    busy_list_wake_sleeper(ofi);
    return false;
}

/* The provider tcp writes to the socket within fi_send, and queues the completion there. But fi_cq_read first
 * polls all the sockets, which would make two system calls of each blocking send. */
void cq_poll_sends(struct ofi_transport *ofi)
{
    bool needs_no_system_call =
        ofi->provider.kind->uses_tcp && ofi->reset_watch < 0 && provider_syscalls_can_skip_poll();
    if (!needs_no_system_call)
        return;
    provider_syscalls_skip_poll(true);
    cq_poll(ofi);
    provider_syscalls_skip_poll(false);
}
