#include "core/pmi/launcher_rpc.h"

#include "base/memory.h"
#include "core/dynamic/dynamic.h"
#include "core/engine/library_engine.h"
#include "core/pmi/launch_info.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"

#include <utlist.h>

struct petition {
    int number;
    struct answer *answer; /* NULL once it is filled in */
    struct petition *next;
};

struct delivery {
    struct work_item work;
    int number;
    struct answer answer;
};

static struct petition *petitions;

void launcher_rpc_call(enum link_type type, const void *payload, size_t bytes, struct answer *answer)
{
    static int last_number;
    struct petition petition = {++last_number, answer, petitions};
    petitions = &petition;
    home_tell((struct link_message){.type = type, .value = petition.number}, payload, bytes);
    for (struct waiter waiter = {0}; petition.answer;)
        progress_wait(library_progress, &waiter);
    LL_DELETE(petitions, &petition);
}

static void deliver(struct work_item *work)
{
    struct delivery *delivery = (struct delivery *)work;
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
    progress_post(library_progress, &delivery->work);
}
