/* Groups and the constructors of communicators, on 6 ranks. */
#include "check.h"

#include <stdbool.h>

enum { RANKS = 6 };

/* The world ranks of a group's members, as digits. Frees the group. */
static const char *members_of(MPI_Group group)
{
    static char digits[RANKS + 1];
    MPI_Group world;
    int size = 0;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_size(group, &size);
    for (int rank = 0, translated; rank < size; rank++) {
        MPI_Group_translate_ranks(group, 1, &rank, world, &translated);
        digits[rank] = (char)('0' + translated);
    }
    digits[size] = '\0';
    MPI_Group_free(&world);
    MPI_Group_free(&group);
    return digits;
}

static MPI_Group group_of(const char *digits)
{
    MPI_Group world, group;
    int ranks[RANKS], size = (int)strlen(digits);
    for (int i = 0; i < size; i++)
        ranks[i] = digits[i] - '0';
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, size, ranks, &group);
    MPI_Group_free(&world);
    return group;
}

static bool is_among(const char *digits)
{
    return strchr(digits, '0' + world_rank);
}

/* Checks who a communicator reaches, and in which order, by talking to them. Frees it. */
static void expect_peers(MPI_Comm comm, const char *digits)
{
    char heard[RANKS + 1] = "", own = (char)('0' + world_rank);
    MPI_Allgather(&own, 1, MPI_CHAR, heard, 1, MPI_CHAR, comm);
    CHECK(strcmp(heard, digits) == 0);
    MPI_Comm_free(&comm);
}

static void expect_members(MPI_Comm comm, const char *digits)
{
    CHECK((comm != MPI_COMM_NULL) == is_among(digits));
    if (comm != MPI_COMM_NULL)
        expect_peers(comm, digits);
}

static void draw_members(uint64_t *seed, char *digits)
{
    memset(digits, 0, RANKS + 1);
    for (int tries = (int)random_below(seed, 2 * RANKS); tries > 0; tries--) {
        char digit = (char)('0' + random_below(seed, RANKS));
        if (!strchr(digits, digit))
            digits[strlen(digits)] = digit;
    }
}

static char *append_those(char *end, const char *candidates, const char *others, bool shared)
{
    for (; *candidates; candidates++)
        if ((strchr(others, *candidates) != NULL) == shared)
            *end++ = *candidates;
    *end = '\0';
    return end;
}

static void groups_agree_with_a_model(void)
{
    for (uint64_t trial = 0; trial < 300; trial++) {
        char first[RANKS + 1], second[RANKS + 1], model[RANKS + 1];
        uint64_t seed = trial;
        int comparison, rank;
        draw_members(&seed, first);
        draw_members(&seed, second);
        MPI_Group one = group_of(first), other = group_of(second), result;
        MPI_Group_union(one, other, &result);
        append_those(stpcpy(model, first), second, first, false);
        CHECK(strcmp(members_of(result), model) == 0);
        MPI_Group_difference(one, other, &result);
        append_those(model, first, second, false);
        CHECK(strcmp(members_of(result), model) == 0);
        MPI_Group_intersection(one, other, &result);
        append_those(model, first, second, true);
        CHECK(strcmp(members_of(result), model) == 0);
        bool is_same_set = strlen(model) == strlen(first) && strlen(model) == strlen(second);
        MPI_Group_compare(one, other, &comparison);
        CHECK_EQUAL(comparison, strcmp(first, second) == 0 ? MPI_IDENT
                                : is_same_set              ? MPI_SIMILAR
                                                           : MPI_UNEQUAL);
        MPI_Group_rank(one, &rank);
        CHECK_EQUAL(rank, is_among(first) ? strchr(first, '0' + world_rank) - first : MPI_UNDEFINED);
        MPI_Group_free(&one);
        MPI_Group_free(&other);
    }
}

static void groups_by_ranges(void)
{
    MPI_Group world = group_of("012345"), result;
    MPI_Group_range_incl(world, 2, (int[][3]){{5, 0, -2}, {0, 3, 4}}, &result);
    CHECK(strcmp(members_of(result), "5310") == 0);
    MPI_Group_range_excl(world, 1, (int[][3]){{4, 1, -3}}, &result);
    CHECK(strcmp(members_of(result), "0235") == 0);
    MPI_Group_excl(world, 2, (int[]){3, 0}, &result);
    CHECK(strcmp(members_of(result), "1245") == 0);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Group_incl(world, 2, (int[]){1, 1}, &result), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Group_range_incl(world, 1, (int[][3]){{0, 3, 0}}, &result), MPI_ERR_ARG);
    MPI_Group_free(&world);
}

static void every_constructor(void)
{
    MPI_Comm comm, second;
    MPI_Request requests[2];
    MPI_Group some = group_of("403");
    int comparison;
    MPI_Comm_create(MPI_COMM_WORLD, some, &comm);
    expect_members(comm, "403");
    if (is_among("403")) {
        MPI_Comm_create_group(MPI_COMM_WORLD, some, 7, &comm);
        expect_peers(comm, "403");
    }
    MPI_Group_free(&some);
    MPI_Comm_split(MPI_COMM_WORLD, world_rank == 2 ? MPI_UNDEFINED : 1, -(world_rank / 2), &comm);
    expect_members(comm, "45301");
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, -world_rank, MPI_INFO_NULL, &comm);
    MPI_Comm_compare(comm, MPI_COMM_WORLD, &comparison);
    CHECK_EQUAL(comparison, MPI_SIMILAR);
    expect_peers(comm, "543210");
    MPI_Comm_idup(MPI_COMM_WORLD, &comm, &requests[0]);
    MPI_Comm_idup_with_info(MPI_COMM_WORLD, MPI_INFO_NULL, &second, &requests[1]);
    MPI_Wait(&requests[world_rank % 2], MPI_STATUS_IGNORE);
    MPI_Wait(&requests[1 - world_rank % 2], MPI_STATUS_IGNORE);
    MPI_Comm_compare(comm, second, &comparison);
    CHECK_EQUAL(comparison, MPI_CONGRUENT);
    expect_peers(second, "012345");
    expect_peers(comm, "012345");
}

/* For two virtual hosts. */
static void shared_memory_ends_at_the_host(void)
{
    MPI_Comm comm;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    expect_peers(comm, world_rank < 3 ? "012" : "345");
}

static void a_duplicate_keeps_its_messages_apart(void)
{
    MPI_Comm copy;
    MPI_Request requests[2];
    int heard = 0;
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, MPI_INFO_NULL, &copy);
    MPI_Isend(&(int){1}, 1, MPI_INT, world_rank ^ 1, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&(int){2}, 1, MPI_INT, world_rank ^ 1, 0, copy, &requests[1]);
    MPI_Recv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, MPI_STATUS_IGNORE);
    CHECK_EQUAL(heard, 2);
    MPI_Recv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(heard, 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&copy);
}

static void intercommunicators(void)
{
    bool is_left = is_among("51");
    const char *ours = is_left ? "51" : "0243", *theirs = is_left ? "0243" : "51";
    MPI_Group local = group_of(ours), remote = group_of(theirs), found;
    MPI_Comm inter, comm;
    int is_inter = 0;
    MPI_Intercomm_create_from_groups(local, 0, remote, 0, "both", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                                     &inter);
    MPI_Comm_test_inter(inter, &is_inter);
    MPI_Comm_remote_group(inter, &found);
    CHECK(is_inter && strcmp(members_of(found), theirs) == 0);
    MPI_Intercomm_merge(inter, is_left, &comm);
    expect_peers(comm, "024351");
    /* Rank 3's colour has nobody on the other side. */
    MPI_Comm_split(inter, world_rank == 3, -world_rank, &comm);
    CHECK((comm == MPI_COMM_NULL) == (world_rank == 3));
    if (comm != MPI_COMM_NULL)
        expect_peers(comm, is_left ? "420" : "51");
    MPI_Comm_dup(inter, &comm);
    expect_peers(comm, theirs);
    expect_peers(inter, theirs);
    MPI_Group_free(&local);
    MPI_Group_free(&remote);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(groups_agree_with_a_model),
                                      CASE(groups_by_ranges),
                                      CASE(every_constructor),
                                      CASE(shared_memory_ends_at_the_host),
                                      CASE(a_duplicate_keeps_its_messages_apart),
                                      CASE(intercommunicators)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
