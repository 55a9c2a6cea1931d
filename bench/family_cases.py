"""Every family of the standard once, small and large. A case is an operation of time_operations, with its options,
and a size."""

KIB, MIB = 1 << 10, 1 << 20
LARGE = 256 * KIB
Case = tuple[str, int]


def cases(operations: str, *sizes: int) -> list[Case]:
    return [(operation, size) for operation in operations.split() for size in sizes]


def windows(flavours: list[str]) -> list[Case]:
    """The flavour "" is an allocated window. Shared and dynamic ones synchronize as those and created ones do."""
    return [*(case for flavour in flavours for case in [
                *cases(f"put{flavour} get{flavour} accumulate{flavour}", 8, LARGE),
                *cases(f"fetch_and_op{flavour} compare_and_swap{flavour} new_window{flavour}", 8)]),
            *(case for flavour in ("", "+created") if flavour in flavours for case in [
                *cases(f"get_accumulate{flavour} rget{flavour}", 8, LARGE), *cases(f"strided_put{flavour}", 64, LARGE),
                *cases(f"put{flavour}+lock put{flavour}+lock_all put{flavour}+fence put{flavour}+pscw", 8, LARGE)])]


MESSAGES = [*cases("latency ssend bsend any_source probe iprobe mprobe test sendrecv sendrecv_replace waitany to_self "
                   "persistent", 8, LARGE), *cases("partitioned", 64, LARGE), *cases("stream", 8, 16 * KIB)]
DATATYPES = cases("strided indexed struct subarray", 64, LARGE)
COLLECTIVES = [*cases("barrier ibarrier", 0), *cases(
    "bcast gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv alltoallw reduce allreduce "
    "allreduce_user_op reduce_scatter reduce_scatter_block scan exscan neighbor_allgather neighbor_allgatherv "
    "neighbor_alltoall neighbor_alltoallv neighbor_alltoallw ibcast iallreduce ialltoall persistent_allreduce "
    "persistent_alltoall", 8, LARGE)]
THREADS = cases("latency+multiple stream+multiple threads+multiple", 8, 16 * KIB)
FILES = [*cases("write_at read_at write_all read_all iwrite_at iwrite_all write_shared write_ordered", 8, LARGE),
         *cases("write_at+doubles read_at+doubles write_all+doubles read_all+doubles", 64, LARGE),
         *cases("file_open", 0)]
COMMUNICATORS = cases("comm_dup comm_split comm_split_type comm_create comm_create_group cart_create dist_graph_create "
                      "intercomm_create", 0)
LOCAL = [*cases("pack type_commit reduce_local", 64, LARGE), *cases("group_incl info_set get_attr comm_rank wtime", 0)]

# Open MPI reaches an allocated window of its own host through shared memory, whatever its transport.
TCP = {"messages": MESSAGES, "datatypes": DATATYPES, "collectives": COLLECTIVES,
       "windows": windows(["+created", "+dynamic"]), "threads": THREADS, "files": FILES,
       "communicators": COMMUNICATORS}
ONE_HOST = TCP | {"windows": windows(["", "+created", "+dynamic", "+shared"]), "local calls": LOCAL}
