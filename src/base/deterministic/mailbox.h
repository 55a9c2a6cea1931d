/* How frames and datagrams travel in a deterministic run. Each process has a mailbox of each kind. Each mail
 * in it has a time, and the receiver sees it from then on. An eventfd stands for the mailbox in the
 * receiver's polls. Call with the turn (turn.h). */
#pragma once

#include "base/deterministic/shared_state.h"

struct mail {
    shared_offset previous, next;
    uint32_t bytes; /* of the body */
    uint32_t sender;
    int64_t due;
    _Alignas(8) char body[];
};

/* It is its maker's until it is posted, and then the receiver's to take and free. */
struct mail *mail_create(size_t bytes);
void mail_free(struct mail *mail);

/* Empties this process's mailbox. Returns its descriptor, or -1 with errno set. */
int mailbox_open(enum mailbox_kind kind);
void mailbox_close(enum mailbox_kind kind);
/* Frees the mail. */
void mailbox_clear(struct scheduled_process *process, enum mailbox_kind kind);

/* Mail with the same time stays in the order in which it was posted. */
void mailbox_post(struct scheduled_process *receiver, enum mailbox_kind kind, struct mail *mail, int64_t due);
/* Makes the descriptor readable with no mail, until mailbox_take_signal. */
void mailbox_signal(struct scheduled_process *receiver, enum mailbox_kind kind);
bool mailbox_take_signal(enum mailbox_kind kind);

/* The soonest mail, whether it is due or not, or NULL. Its `next` leads to the others. */
struct mail *mailbox_first(enum mailbox_kind kind);
void mailbox_remove(enum mailbox_kind kind, struct mail *mail);
/* NULL if none is due. */
struct mail *mailbox_take(enum mailbox_kind kind);

/* Of the open mailbox that has this descriptor, or MAILBOX_KIND_COUNT. */
enum mailbox_kind mailbox_kind_of(int descriptor);
/* Whether it has mail that is due, or a signal. It lowers `*look_again` to the time of the next mail. */
bool mailbox_is_ready(enum mailbox_kind kind, int64_t *look_again);
/* The same, for a descriptor that the kernel is to poll: makes that readable, or not. */
void mailbox_refresh(enum mailbox_kind kind, int64_t *look_again);
