#include "core/dynamic/connect_message.h"

#include "base/memory.h"
#include "core/dynamic/group_encoding.h"
#include "core/engine/active_message.h"

#include <string.h>
#include <utlist.h>

struct skipped_message {
    uint64_t tag;
    struct process *sender;
    struct skipped_message *next;
};

static struct connect_message *queue; /* oldest first */
static struct skipped_message *skipped_messages;

static const struct {
    unsigned width;
    uint64_t bits;
} kind_codes[] = {
    [CONNECT_INTERCOMM] = {.width = 1, .bits = 0},
    [CONNECT_REQUEST] = {.width = 2, .bits = 1},
    [CONNECT_REPLY] = {.width = 3, .bits = 3},
    [CONNECT_DECISION] = {.width = 3, .bits = 7},
};

uint64_t connect_tag(enum connect_tag_kind kind, uint64_t key)
{
    return key << kind_codes[kind].width | kind_codes[kind].bits;
}

enum connect_tag_kind connect_tag_kind(uint64_t tag)
{
    for (enum connect_tag_kind kind = CONNECT_INTERCOMM; kind < CONNECT_DECISION; kind++)
        if (connect_tag(kind, tag >> kind_codes[kind].width) == tag)
            return kind;
    return CONNECT_DECISION;
}

void connect_message_send(struct process *leader, uint64_t tag, uint64_t nonce, const struct group *group)
{
    size_t bytes;
    void *encoded = group_encode(group, leader->contact.id.world, &bytes);
    struct connect_header header = {.tag = tag, .nonce = nonce, .size = group->size};
    am_send(leader, AM_DYNAMIC, &header, sizeof header, encoded, bytes);
    free(encoded);
}

void connect_message_answer(struct process *leader, uint64_t tag, int error)
{
    struct connect_header header = {.tag = tag, .error = error};
    am_send(leader, AM_DYNAMIC, &header, sizeof header, NULL, 0);
}

void connect_message_revoke(struct process *leader, uint64_t nonce)
{
    struct connect_header header = {.revoked_nonce = nonce};
    am_send(leader, AM_DYNAMIC, &header, sizeof header, NULL, 0);
}

struct connect_message *connect_message_decode(struct process *sender, const void *bytes, size_t length)
{
    const struct connect_header *header = bytes;
    if (length < sizeof *header)
        return NULL;
    size_t group_bytes = length - sizeof *header;
    if (header->size ? !group_encoding_is_whole(header + 1, group_bytes) : group_bytes > 0)
        return NULL;
    struct connect_message *message = memory_allocate(sizeof *message + group_bytes);
    *message = (struct connect_message){
        .sender = process_retain(sender), .header = *header, .group_bytes = group_bytes};
    memcpy(message->group, header + 1, group_bytes);
    return message;
}

void connect_message_free(struct connect_message *message)
{
    if (!message)
        return;
    process_release(message->sender);
    free(message);
}

void connect_message_skip_next(uint64_t tag, struct process *sender)
{
    if (!process_is_live(sender))
        return;
    struct skipped_message *skipped = memory_allocate(sizeof *skipped);
    *skipped = (struct skipped_message){.tag = tag, .sender = process_retain(sender)};
    LL_PREPEND(skipped_messages, skipped);
}

static bool matches(const struct connect_message *message, uint64_t tag, const struct process *sender)
{
    return message->header.tag == tag && (!sender || message->sender == sender);
}

void connect_message_enqueue(struct connect_message *message)
{
    struct skipped_message *skipped = skipped_messages;
    while (skipped && !matches(message, skipped->tag, skipped->sender))
        skipped = skipped->next;
    if (!skipped) {
        LL_APPEND(queue, message);
        return;
    }
    LL_DELETE(skipped_messages, skipped);
    process_release(skipped->sender);
    free(skipped);
    connect_message_free(message);
}

struct connect_message *connect_message_take(uint64_t tag, const struct process *sender)
{
    struct connect_message *message = queue;
    while (message && !matches(message, tag, sender))
        message = message->next;
    if (message)
        LL_DELETE(queue, message);
    return message;
}

void connect_message_drop_request(uint64_t decision_tag)
{
    struct connect_message *request = queue;
    while (request && connect_tag(CONNECT_DECISION, request->header.nonce) != decision_tag)
        request = request->next;
    if (!request)
        return;
    LL_DELETE(queue, request);
    connect_message_free(request);
}
