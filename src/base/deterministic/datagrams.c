#include "base/deterministic/datagrams.h"

#include "base/clock.h"
#include "base/deterministic/delay.h"
#include "base/deterministic/mailbox.h"
#include "base/deterministic/turn.h"

#include <string.h>
#include <sys/param.h>

/* A process's port is its index. That of mpiexec, 0, stands for none. */
_Static_assert(SCHEDULED_PROCESS_LIMIT <= UINT16_MAX, "an index must fit a port");

/* A process that is stopped reads none. Its socket's buffer would overflow too. */
#define OLDEST_DATAGRAM (60 * SECOND)

int datagrams_open(uint16_t *port)
{
    *port = (uint16_t)process_index_of(own_process);
    return mailbox_open(MAILBOX_DATAGRAMS);
}

void datagrams_send(uint16_t port, const void *datagram, size_t bytes)
{
    if (port >= shared_state->process_count)
        return;
    struct scheduled_process *receiver = &shared_state->processes[port];
    const struct mail *oldest = shared_pointer(receiver->mailboxes[MAILBOX_DATAGRAMS].first);
    if (!receiver->program_pid || (oldest && turn_now() - oldest->due > OLDEST_DATAGRAM))
        return;
    struct mail *mail = mail_create(bytes);
    memcpy(mail->body, datagram, bytes);
    mailbox_post(receiver, MAILBOX_DATAGRAMS, mail, turn_now() + delay_choose(DELAY_DATAGRAM, receiver));
}

ssize_t datagrams_receive(const struct iovec *parts, size_t part_count, uint16_t *sender_port)
{
    struct mail *mail = mailbox_take(MAILBOX_DATAGRAMS);
    if (!mail)
        return -1;
    size_t done = 0;
    for (size_t i = 0; i < part_count; i++) {
        size_t bytes = MIN(parts[i].iov_len, mail->bytes - done);
        memcpy(parts[i].iov_base, mail->body + done, bytes);
        done += bytes;
    }
    *sender_port = (uint16_t)mail->sender;
    mail_free(mail);
    return (ssize_t)done;
}
