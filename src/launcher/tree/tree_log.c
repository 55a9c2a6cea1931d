#include "launcher/tree/tree_log.h"

#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { ACK_THRESHOLD_BYTES = 16 * 1024 };

const struct tree_log_entry *tree_log_append(struct tree_log *log, struct tree_message message,
                                             uint64_t *last_sequence)
{
    assert(message.head_bytes > 0 && message.head_bytes <= TREE_PIECE_BYTES);
    const struct tree_log_entry *first = NULL;
    size_t body_done = 0;
    do {
        size_t head_bytes = first ? 0 : message.head_bytes;
        size_t body_bytes = message.body_bytes - body_done;
        if (body_bytes > TREE_PIECE_BYTES - head_bytes)
            body_bytes = TREE_PIECE_BYTES - head_bytes;
        struct tree_piece *piece = tree_piece_create(head_bytes + body_bytes);
        memcpy(piece->bytes, message.head, head_bytes);
        if (body_bytes)
            memcpy(piece->bytes + head_bytes, (const char *)message.body + body_done, body_bytes);
        body_done += body_bytes;
        struct tree_log_entry *entry = memory_allocate(sizeof *entry);
        *entry = (struct tree_log_entry){
            .sequence = ++*last_sequence, .ends_message = body_done == message.body_bytes, .piece = piece};
        DL_APPEND(log->entries, entry);
        if (!first)
            first = entry;
    } while (body_done < message.body_bytes);
    return first;
}

void tree_log_trim(struct tree_log *log, uint64_t acknowledged)
{
    struct tree_log_entry *entry, *next;
    DL_FOREACH_SAFE (log->entries, entry, next) {
        if (entry->sequence > acknowledged)
            return;
        DL_DELETE(log->entries, entry);
        tree_piece_release(entry->piece);
        free(entry);
    }
}

void tree_log_clear(struct tree_log *log)
{
    tree_log_trim(log, UINT64_MAX);
}

struct tree_frame tree_log_frame(const struct tree_log_entry *entry, struct tree_header header)
{
    header.sequence = entry->sequence;
    header.ends_message = entry->ends_message;
    return (struct tree_frame){header, entry->piece};
}

struct byte_buffer tree_inbox_add(struct tree_inbox *inbox, const struct tree_frame *frame)
{
    struct byte_buffer message = {0};
    if (!frame->piece)
        return message;
    inbox->unacknowledged_bytes += sizeof(struct tree_log_entry) + frame->piece->length;
    if (frame->header.sequence <= inbox->received)
        return message;
    inbox->received = frame->header.sequence;
    byte_buffer_append(&inbox->partial, frame->piece->bytes, frame->piece->length);
    if (frame->header.ends_message) {
        message = inbox->partial;
        inbox->partial = (struct byte_buffer){0};
    }
    return message;
}

bool tree_inbox_owes_ack(const struct tree_inbox *inbox)
{
    return inbox->unacknowledged_bytes >= ACK_THRESHOLD_BYTES;
}

uint64_t tree_inbox_acknowledge(struct tree_inbox *inbox)
{
    inbox->unacknowledged_bytes = 0;
    return inbox->received;
}

void tree_inbox_clear(struct tree_inbox *inbox)
{
    byte_buffer_clear(&inbox->partial);
}
