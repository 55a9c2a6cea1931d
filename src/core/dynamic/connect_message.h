/* The active message with which the leader of one group tells the leader of another how to reach every
 * member, and the queue of those that have arrived. Call with the global lock held. */
#pragma once

#include "core/group/group.h"

struct connect_header {
    uint64_t tag;   /* says which call it is for; see below */
    uint64_t nonce; /* the sender's half of the new communicator's id */
    int32_t error;  /* set in a refusal */
    int32_t size;   /* of the sender's group; 0 in an answer */
    /* If it is not 0, the rest is unused: the sender's group has failed to make the communicator for which it
     * sent this nonce. */
    uint64_t revoked_nonce;
};

/* One that has arrived. Whoever takes it from the queue frees it. */
struct connect_message {
    struct connect_message *next;
    struct process *sender;
    struct connect_header header;
    size_t group_bytes;
    uint64_t group[]; /* as group_encode gives it */
};

/* The low bits of a tag give its kind, and the others a key: for a request the port's id, and for a reply or
 * a decision the nonce of the request.
 *
 *       0  MPI_Intercomm_create      01  request      011  reply      111  decision */
enum connect_tag_kind { CONNECT_INTERCOMM, CONNECT_REQUEST, CONNECT_REPLY, CONNECT_DECISION };

uint64_t connect_tag(enum connect_tag_kind kind, uint64_t key);
enum connect_tag_kind connect_tag_kind(uint64_t tag);

void connect_message_send(struct process *leader, uint64_t tag, uint64_t nonce, const struct group *group);
/* Sends one with no members: a refusal, or with MPI_SUCCESS a consent. */
void connect_message_answer(struct process *leader, uint64_t tag, int error);
void connect_message_revoke(struct process *leader, uint64_t nonce);

/* Copies the bytes of an active message. NULL if they are malformed. */
struct connect_message *connect_message_decode(struct process *sender, const void *bytes, size_t length);
/* It may be NULL. */
void connect_message_free(struct connect_message *message);

/* Takes the message over. */
void connect_message_enqueue(struct connect_message *message);
/* Has the sender's next message with this tag dropped, because the call that it is for has given up. It would
 * otherwise be matched by a later call with the same tag. */
void connect_message_skip_next(uint64_t tag, struct process *sender);
/* The oldest with this tag from this sender, or from any if that is NULL; NULL if there is none. */
struct connect_message *connect_message_take(uint64_t tag, const struct process *sender);
/* Drops the request, if it is still queued, that a decision with this tag is about. */
void connect_message_drop_request(uint64_t decision_tag);
