"""What the explorer concludes from the names of a program's MPI calls."""

import re

from ..place_trace import CALL, Place, Trace

# They wait for nothing, and no other process can tell whether they were made.
UNSEEN = re.compile(r"MPI_(Comm_(rank|size|group|compare|test_inter|[gs]et_(name|errhandler)|create_errhandler)|"
                    r"Wtime|Wtick|Get_(count|elements|address|processor_name|version)|Error_(class|string)|"
                    r"Type_(?!free|delete|set_attr|dup)\w+|Group_\w+|Info_\w+|Op_\w+|Cart_(coords|rank|shift|get)|"
                    r"Dims_create|Pack|Unpack|Pack_size|Initialized|Finalized)(_c)?|MPIX_Checkpoint_protect")
# What they return may depend on which rank or message is first.
OBSERVES_ORDER = re.compile(r"MPI_(I?m?probe|Test(all|any|some)?|Wait(any|some)|Request_get_status\w*|Cancel|Parrived|"
                            r"Win_(test|lock\w*|shared_query)|Fetch_and_op|Compare_and_swap|File_\w+_shared\w*|"
                            r"Comm_(accept|connect|join)|Lookup_name)|MPIX_Quit_claim", re.IGNORECASE)
# With any other call, order can matter to a program that has a race, as on a buffer that it has not waited for.
IS_ORDERED = re.compile(r"MPI_(Init(_thread)?|Finalize|[SB]?send|Recv|Sendrecv(_replace)?|Barrier|Bcast|"
                        r"(All)?(reduce|gatherv?)|Scatterv?|Alltoall[vw]?|Reduce_\w+|(Ex)?scan|Neighbor_\w+(?<!_init)|"
                        r"Comm_(dup|split|split_type|create|free)|Cart_(create|sub)|Type_\w+|Buffer_\w+)(_c)?|"
                        r"MPIX_(Comm_(agree|shrink|replace|get_repaired)|Checkpoint_(save|restore)|Fault_point)",
                        re.IGNORECASE)
HANDLES_ERRORS = re.compile(r"MPI_(Comm|Win|Session)_set_errhandler|MPI_Session_init|MPIX_Comm_\w+|"
                            r"MPI_Comm_(revoke|get_failed|ack_failed)")


def is_unseen(place: Place) -> bool:
    return place.kind == CALL and bool(UNSEEN.fullmatch(place.name))


def observes_order(place: Place) -> bool:
    return place.is_wildcard or (place.kind == CALL and bool(OBSERVES_ORDER.fullmatch(place.name)))


def may_depend_on_order(trace: Trace, names: set[str]) -> bool:
    """`names` are those of all its calls. A trace that is cut short may lack a wildcard."""
    return bool(trace.truncated) or any(place.is_wildcard for place in trace.places) or not all(
        IS_ORDERED.fullmatch(name) or UNSEEN.fullmatch(name) for name in names)


def policy_for(names: set[str]) -> str:
    """The one under which the program means to run."""
    if any(map(HANDLES_ERRORS.fullmatch, names)):
        return "continue"
    return "restart" if "MPIX_Checkpoint_restore" in names else "abort"
