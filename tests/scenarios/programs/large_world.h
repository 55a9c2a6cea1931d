/* What large_world.c and its stand-ins (tests/c/large_world) agree on: the splits of the world, in order. An
 * MPI_Comm_split_type comes before them. */
#pragma once

enum { RANKS_PER_HOST = 128, LOST_HOST = 1, QUIT_STATUS = 7 };

enum split { EVEN_AND_ODD, ROWS, COLUMNS, REVERSED, SPLIT_COUNT };

static inline int split_color(enum split split, int rank)
{
    const int colors[] = {
        [EVEN_AND_ODD] = rank % 2, [ROWS] = rank / 256, [COLUMNS] = rank % 256, [REVERSED] = 0};
    return colors[split];
}

static inline int split_key(enum split split, int rank)
{
    return split == REVERSED ? -rank : rank;
}
