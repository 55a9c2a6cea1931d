/* How two groups come to know each other: their leaders swap greetings, which say how to reach every member,
 * and each leader then tells its group. Call from inside the gate. */
#pragma once

#include "core/comm/comm.h"

/* All that another process needs to know of one. */
struct passport {
    struct contact contact;
    struct member member;
    uint64_t job;
    uint64_t state; /* enum process_state */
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
    } head;
    struct passport members[];
};

/* Returns the nonce. */
uint64_t greeting_send(struct process *leader, uint64_t occasion, const struct group *group);
/* Sends a greeting with no members: a refusal, or with MPI_SUCCESS a consent. */
void greeting_answer(struct process *leader, uint64_t occasion, int error);
/* The oldest for this occasion from this sender, or from any if that is NULL; NULL if none has come. */
struct greeting *greeting_take(uint64_t occasion, const struct process *sender);
struct greeting *greeting_take_if(bool (*matches)(const struct greeting *, const void *),
                                  const void *pattern);
void greeting_free(struct greeting *greeting);
/* Told of each greeting as it arrives. If it returns false, the greeting is dropped. */
extern bool (*greeting_screen)(const struct greeting *greeting);

/* What a leader brings back. */
struct meeting {
    int error; /* explained */
    uint64_t own_nonce;
    struct greeting *greeting;
};

/* Collective over `comm`. Takes the meeting from the root, frees its greeting, and makes the
 * intercommunicator. */
int meeting_conclude(struct meeting meeting, int root, struct comm *comm, struct comm **result);
