#include "base/deterministic/mailbox.h"

#include "base/deterministic/libc.h"
#include "base/deterministic/turn.h"

static struct {
    bool is_open, is_readable;
    int descriptor;
} own[MAILBOX_KIND_COUNT];

struct mail *mail_create(size_t bytes)
{
    struct mail *mail = shared_pointer(shared_allocate(sizeof *mail + bytes));
    *mail = (struct mail){.bytes = (uint32_t)bytes, .sender = process_index_of(own_process)};
    return mail;
}

void mail_free(struct mail *mail)
{
    shared_free(shared_offset_of(mail), sizeof *mail + mail->bytes);
}

void mailbox_clear(struct scheduled_process *process, enum mailbox_kind kind)
{
    struct shared_mailbox *mailbox = &process->mailboxes[kind];
    while (mailbox->first) {
        struct mail *mail = shared_pointer(mailbox->first);
        mailbox->first = mail->next;
        mail_free(mail);
    }
    *mailbox = (struct shared_mailbox){0};
}

int mailbox_open(enum mailbox_kind kind)
{
    mailbox_clear(own_process, kind);
    own[kind].descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    own[kind].is_open = own[kind].descriptor >= 0;
    own[kind].is_readable = false;
    return own[kind].descriptor;
}

void mailbox_close(enum mailbox_kind kind)
{
    mailbox_clear(own_process, kind);
    libc.close(own[kind].descriptor);
    own[kind].is_open = false;
}

/* The field that leads forward from this mail, which is the mailbox's own for NULL. */
static shared_offset *link_after(struct shared_mailbox *mailbox, struct mail *mail)
{
    return mail ? &mail->next : &mailbox->first;
}

static shared_offset *link_before(struct shared_mailbox *mailbox, struct mail *mail)
{
    return mail ? &mail->previous : &mailbox->last;
}

void mailbox_post(struct scheduled_process *receiver, enum mailbox_kind kind, struct mail *mail, int64_t due)
{
    struct shared_mailbox *mailbox = &receiver->mailboxes[kind];
    struct mail *before = shared_pointer(mailbox->last);
    while (before && before->due > due)
        before = shared_pointer(before->previous);
    mail->due = due;
    mail->previous = before ? shared_offset_of(before) : 0;
    mail->next = *link_after(mailbox, before);
    *link_after(mailbox, before) = shared_offset_of(mail);
    *link_before(mailbox, shared_pointer(mail->next)) = shared_offset_of(mail);
    turn_wake(receiver, WAKE_ON_MAIL << kind, due);
}

void mailbox_signal(struct scheduled_process *receiver, enum mailbox_kind kind)
{
    receiver->mailboxes[kind].is_signalled = true;
    turn_wake(receiver, WAKE_ON_MAIL << kind, turn_now());
}

bool mailbox_take_signal(enum mailbox_kind kind)
{
    bool was_signalled = own_process->mailboxes[kind].is_signalled;
    own_process->mailboxes[kind].is_signalled = false;
    return was_signalled;
}

struct mail *mailbox_first(enum mailbox_kind kind)
{
    return shared_pointer(own_process->mailboxes[kind].first);
}

void mailbox_remove(enum mailbox_kind kind, struct mail *mail)
{
    struct shared_mailbox *mailbox = &own_process->mailboxes[kind];
    *link_after(mailbox, shared_pointer(mail->previous)) = mail->next;
    *link_before(mailbox, shared_pointer(mail->next)) = mail->previous;
}

struct mail *mailbox_take(enum mailbox_kind kind)
{
    struct mail *mail = mailbox_first(kind);
    if (!mail || mail->due > turn_now())
        return NULL;
    mailbox_remove(kind, mail);
    return mail;
}

enum mailbox_kind mailbox_kind_of(int descriptor)
{
    for (int kind = 0; kind < MAILBOX_KIND_COUNT; kind++)
        if (own[kind].is_open && own[kind].descriptor == descriptor)
            return kind;
    return MAILBOX_KIND_COUNT;
}

bool mailbox_is_ready(enum mailbox_kind kind, int64_t *look_again)
{
    const struct mail *mail = mailbox_first(kind);
    if (mail && mail->due < *look_again)
        *look_again = mail->due;
    return own_process->mailboxes[kind].is_signalled || (mail && mail->due <= turn_now());
}

void mailbox_refresh(enum mailbox_kind kind, int64_t *look_again)
{
    if (!own[kind].is_open)
        return;
    bool is_readable = mailbox_is_ready(kind, look_again);
    eventfd_t count;
    if (is_readable && !own[kind].is_readable)
        libc.eventfd_write(own[kind].descriptor, 1);
    else if (!is_readable && own[kind].is_readable)
        eventfd_read(own[kind].descriptor, &count);
    own[kind].is_readable = is_readable;
}
