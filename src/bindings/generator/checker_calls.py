"""The statements by which an entry point tells core/checker of its call, under --check."""

from .table import Function

HEADER = "core/checker/checker.h"

# The enum data_flow of each collective, by the function that its row names.
FLOWS = {
    "NONE": ("barrier",),
    "TO_ROOT": ("gather", "gatherv", "reduce"),
    "FROM_ROOT": ("bcast", "scatter", "scatterv"),
    "ALLGATHER": ("allgather", "allgatherv", "allreduce", "scan", "exscan"),
    "ALLTOALL": ("alltoall", "alltoallv", "alltoallw"),
    "REDUCE_SCATTER": ("reduce_scatter", "reduce_scatter_block"),
    "NEIGHBORS": ("neighbor_allgather", "neighbor_allgatherv", "neighbor_alltoall", "neighbor_alltoallv",
                  "neighbor_alltoallw"),
}
FLOW_OF = {"coll_" + name: flow for flow, names in FLOWS.items() for name in names}

# These are collective over their first communicator.
CONSTRUCTORS = {
    "MPI_Comm_dup", "MPI_Comm_dup_with_info", "MPI_Comm_idup", "MPI_Comm_idup_with_info", "MPI_Comm_create",
    "MPI_Comm_split", "MPI_Comm_split_type", "MPI_Intercomm_create", "MPI_Intercomm_merge", "MPI_Cart_create",
    "MPI_Cart_sub", "MPI_Graph_create", "MPI_Dist_graph_create", "MPI_Dist_graph_create_adjacent", "MPI_Comm_spawn",
    "MPI_Comm_spawn_multiple", "MPI_Comm_accept", "MPI_Comm_connect", "MPI_Win_create", "MPI_Win_allocate",
    "MPI_Win_allocate_shared", "MPI_Win_create_dynamic", "MPI_File_open",
}


def _gives_request(function: Function) -> bool:
    request = function.parameter("request")
    return request is not None and request.direction == "out" and not request.raw


def _buffer(side: str, values: dict[str, str]) -> str:
    """A struct buffer_arguments. A broadcast or a reduction has one count and one datatype for both sides."""
    counts = next(name for name in (side + "counts", side + "count", "count", "recvcounts", "recvcount")
                  if name in values)
    types = next(name for name in (side + "types", side + "type", "datatype") if name in values)
    fields = [f".is_varied = true, .counts = {values[counts]}" if counts.endswith("s") else f".count = {counts}",
              f".datatypes = {types}" if types.endswith("s") else f".datatype = {values[types]}"]
    if side + "buf" in values:
        fields.append(f".is_in_place = {side}buf == MPI_IN_PLACE")
    return "{" + ", ".join(fields) + "}"


def before_call(function: Function, values: dict[str, str]) -> list[str]:
    """`values` has the converted argument of each parameter."""
    name = function.name.removesuffix("_c")
    if not function.form and name not in CONSTRUCTORS:
        return []
    flow = FLOW_OF[function.callee] if function.form else "NONE"
    comm = next(values[parameter.name] for parameter in function.parameters if parameter.kind.struct == "comm")
    fields = {"function": f"CALL_{name}", "flow": f"FLOW_{flow}", "comm": comm,
              "is_blocking": str(not _gives_request(function)).lower()}
    if flow != "NONE":
        fields |= {"send": _buffer("send", values), "receive": _buffer("recv", values)}
        fields |= {parameter: values[parameter] for parameter in ("root", "op") if parameter in values}
    if flow == "NEIGHBORS":
        fields["neighbors"] = f"topology_neighbors({comm})"
    call = ", ".join(f".{field} = {value}" for field, value in fields.items())
    return [f"if (unlikely(settings.check)) checker_collective(&(struct collective_call){{{call}}});"]


def after_success(function: Function) -> list[str]:
    if not _gives_request(function):
        return []
    return [f"if (unlikely(settings.check) && request_) checker_note_request(request_, CALL_{function.name});"]
