/* The match queues against a plain search from the oldest entry, at lengths on both sides of that at which a
 * queue builds its index. Few sources and tags are used, so that many entries compete for each match. */
#include "core/engine/match.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <stdlib.h>

enum { LONGEST = 400, STEPS = 4000, SOURCES = 3, TAGS = 4, TAG_OF_FILLERS = 100, FILLERS = 100 };

static unsigned seed = 1;

static int below(int limit)
{
    return rand_r(&seed) % limit;
}

static struct match_entry draw(bool with_wildcards)
{
    return (struct match_entry){.source = with_wildcards && below(4) == 0 ? MPI_ANY_SOURCE : below(SOURCES),
                                .tag = with_wildcards && below(4) == 0 ? MPI_ANY_TAG : below(TAGS)};
}

static bool accepts(const struct match_entry *receive, const struct match_entry *message)
{
    return (receive->source == MPI_ANY_SOURCE || receive->source == message->source) &&
           (receive->tag == MPI_ANY_TAG || receive->tag == message->tag);
}

struct model {
    bool of_messages;
    struct match_queue queue;
    struct match_entry *entries[LONGEST + FILLERS]; /* oldest first */
    int count;
};

static void add(struct model *model, struct match_entry entry)
{
    struct match_entry *copy = malloc(sizeof *copy);
    *copy = entry;
    model->entries[model->count++] = copy;
    match_append(&model->queue, copy);
}

static void remove_at(struct model *model, int place)
{
    match_remove(&model->queue, model->entries[place]);
    free(model->entries[place]);
    for (model->count--; place < model->count; place++)
        model->entries[place] = model->entries[place + 1];
}

/* Returns the place of the match, or the count if there is none. */
static int check_search(struct model *model)
{
    struct match_entry other = draw(model->of_messages);
    int place = 0;
    while (place < model->count && !(model->of_messages ? accepts(&other, model->entries[place])
                                                        : accepts(model->entries[place], &other)))
        place++;
    struct match_entry *found = model->of_messages
                                    ? match_find_message(&model->queue, other.source, other.tag)
                                    : match_find_receive(&model->queue, other.source, other.tag);
    assert_ptr_equal(found, place < model->count ? model->entries[place] : NULL);
    return place;
}

/* The fillers stay at the head, where hardly any search ends. */
static void check_queue(bool of_messages, int fillers, int longest)
{
    struct model model = {.of_messages = of_messages};
    for (int i = 0; i < fillers; i++)
        add(&model, (struct match_entry){.source = SOURCES, .tag = TAG_OF_FILLERS});
    while (model.count < fillers + longest / 2)
        add(&model, draw(!of_messages));
    for (int step = 0; step < STEPS; step++) {
        if (below(2) && model.count < fillers + longest)
            add(&model, draw(!of_messages));
        int place = check_search(&model);
        if (below(10) == 0)
            place = below(model.count + 1); /* as a cancel does */
        if (below(2) && place >= fillers && place < model.count)
            remove_at(&model, place);
    }
    if (fillers == FILLERS)
        assert_non_null(model.queue.index);
    while (model.count > 0) {
        check_search(&model);
        remove_at(&model, below(model.count));
    }
    assert_null(model.queue.index);
}

static void check_queues(bool of_messages)
{
    for (int longest = 4; longest <= LONGEST; longest *= 10) {
        check_queue(of_messages, 0, longest);
        check_queue(of_messages, FILLERS, longest);
    }
}

static void a_message_matches_the_oldest_receive_that_accepts_it(UNUSED void **state)
{
    check_queues(false);
}

static void a_receive_matches_the_oldest_message_that_it_accepts(UNUSED void **state)
{
    check_queues(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_matches_the_oldest_receive_that_accepts_it),
        cmocka_unit_test(a_receive_matches_the_oldest_message_that_it_accepts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
