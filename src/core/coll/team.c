#include "core/coll/team.h"

#include <stdlib.h>

struct team team_of_list(int *peers, int size, int self)
{
    struct team team = {
        .size = size, .base = size ? peers[0] : 0, .stride = size > 1 ? peers[1] - peers[0] : 1};
    bool has_stride = true;
    for (int rank = 1; rank < size; rank++)
        has_stride &= peers[rank] - peers[rank - 1] == team.stride;
    if (has_stride)
        free(peers);
    else
        team.peers = peers;
    team.rank = team_find_peer(&team, self);
    return team;
}

int team_find_peer(const struct team *team, int peer)
{
    for (int rank = 0; rank < team->size; rank++)
        if (team_peer(team, rank) == peer)
            return rank;
    return -1;
}
