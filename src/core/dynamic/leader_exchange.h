/* How two groups come to know each other: their leaders swap greetings, which say how to reach every member,
 * and each leader then tells its group.
 *
 * A member at which that fails cannot revoke the intercommunicator, since it may not know its id. It revokes
 * its group's *meeting id*, and a leader its nonce too. Whoever has the intercommunicator keeps it linked to
 * its own group's meeting id and to the other leader's nonce. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* All that another process needs to know of one. */
struct passport {
    struct contact contact;
    struct member member;
    uint64_t job;
    uint64_t termination; /* enum termination_cause */
};

struct passport passport_of(const struct process *process);
/* Returns a reference. */
struct process *passport_admit(const struct passport *passport);

/* One that has arrived belongs to whoever takes it, who calls greeting_free. */
struct greeting {
    struct greeting *next;
    struct process *sender;
    struct greeting_head {
        uint64_t occasion; /* says which meeting it is for */
        uint64_t nonce;    /* its half of the new communicator's id */
        int32_t error;     /* set in a refusal */
        int32_t size;
        uint64_t revokes; /* not 0: this is no greeting, but takes back the one with this nonce */
    } head;
    struct passport members[];
};

void greeting_send(struct process *leader, uint64_t occasion, uint64_t nonce, const struct group *group);
/* Drops the sender's next greeting for this occasion when it comes: it answers a call that has given up. */
void greeting_skip(uint64_t occasion, struct process *sender);
/* Sends a greeting with no members: a refusal, or with MPI_SUCCESS a consent. */
void greeting_answer(struct process *leader, uint64_t occasion, int error);
/* The oldest for this occasion from this sender, or from any if that is NULL; NULL if none has come. */
struct greeting *greeting_take(uint64_t occasion, const struct process *sender);
struct greeting *greeting_take_if(bool (*matches)(const struct greeting *, const void *),
                                  const void *pattern);
void greeting_free(struct greeting *greeting);
/* Told of each greeting as it arrives. If it returns false, the greeting is dropped. */
extern bool (*greeting_screen)(const struct greeting *greeting);

/* What a leader brings back. Another member may bring an error. */
struct meeting {
    int error;          /* explained */
    uint64_t own_nonce; /* 0 if no greeting was sent */
    struct greeting *greeting;
};

/* The meeting id of the next meeting_conclude on `comm`. A leader that uses it as its nonce lets its members
 * reach the other group even after its own end. */
uint64_t meeting_next_id(const struct comm *comm);

/* Collective over `comm`. Takes the meeting from the root, frees its greeting, and makes the
 * intercommunicator. */
int meeting_conclude(struct meeting meeting, int root, struct comm *comm, struct comm **result);

/* For the active messages of leaders. */
void leader_exchange_register_handler(void);
