/* The settings that choose among the algorithms of the collectives. docs/collectives.md says where each
 * applies. They are a part of `struct settings`. */
#pragma once

struct collective_thresholds {
    int allgather_direct_max_ranks;
    int allgather_ring_min_bytes;
    int alltoall_bruck_min_ranks;
    int alltoall_bruck_max_bytes;
    int alltoall_leader_max_bytes;
    int bcast_linear_max_ranks;
    int bcast_scatter_min_ranks;
    int bcast_scatter_min_bytes;
    int exchange_batch_ranks;
    int gather_tree_min_ranks;
    int gather_tree_max_bytes;
    int halving_min_bytes;
    int oversubscribed_max_ranks;
    int slot_chunk_bytes;
    int slot_exchange_max_bytes;
    int slot_fan_in;
};
