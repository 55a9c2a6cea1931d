#include "core/dynamic/petition.h"

#include "base/memory.h"
#include "core/dynamic/dynamic.h"
#include "core/runtime/home.h"
#include "core/runtime/progress.h"

#include <utlist.h>

struct petition {
    int number;
    struct answer *answer; /* NULL once it is filled in */
    struct petition *next;
};

struct delivery {
    struct errand errand;
    int number;
    struct answer answer;
};

static struct petition *petitions;

void petition_send(enum link_type type, const void *payload, size_t bytes, struct answer *answer)
{
    static int last_number;
    struct petition petition = {++last_number, answer, petitions};
    petitions = &petition;
    home_tell((struct link_message){.type = type, .value = petition.number}, payload, bytes);
    for (struct waiter waiter = {0}; petition.answer;)
        progress_wait(&waiter);
    LL_DELETE(petitions, &petition);
}

static void deliver(struct errand *errand)
{
    struct delivery *delivery = (struct delivery *)errand;
    struct petition *petition;
    LL_SEARCH_SCALAR(petitions, petition, number, delivery->number);
    if (petition && petition->answer) {
        *petition->answer = delivery->answer;
        petition->answer = NULL;
    }
    free(delivery);
}

void dynamic_hear(const struct link_message *message, const void *payload, size_t bytes)
{
    if (message->type != LINK_SPAWNED && message->type != LINK_NAMED && message->type != LINK_ECHO)
        return;
    struct delivery *delivery = memory_zeroed(1, sizeof *delivery);
    *delivery = (struct delivery){{.run = deliver}, message->value, {.subject = message->subject}};
    memcpy(delivery->answer.text, payload, bytes < sizeof delivery->answer.text ? bytes : 0);
    progress_post(&delivery->errand);
}
