#include "core/rma/member.h"

#include "base/hash_table.h"
#include "base/memory.h"
#include "core/rma/window.h"

struct window_member *member_find(const struct member_table *table, int rank)
{
    struct window_member *member;
    HASH_FIND_INT(table->all, &rank, member);
    return member;
}

struct window_member *member_find_or_create(struct window *window, int rank)
{
    struct member_table *table = &window->members;
    struct window_member *member = member_find(table, rank);
    if (!member) {
        member = memory_allocate(sizeof *member);
        *member = (struct window_member){.rank = rank,
                                         .window = window,
                                         .process = group_process(window->comm->group, rank),
                                         .permits.count = 1,
                                         .lost_holder = -1};
        HASH_ADD_INT(table->all, rank, member);
    }
    table->recent[rank % RECENT_MEMBERS] = member;
    return member;
}

static void free_member(struct window_member *member)
{
    free(member->lock_holders);
    free(member);
}

void member_table_clear(struct member_table *table)
{
    HASH_DESTROY_ALL(table->all, free_member);
    *table = (struct member_table){0};
}
