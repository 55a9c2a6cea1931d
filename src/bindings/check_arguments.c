#include "bindings/check_arguments.h"

#include <stdio.h>

struct handle_words {
    const void *null_handle;
    const char *null_name;
    const char *noun;
};

#define WORDS(kind, null, text) [(kind)-OBJECT_COMM] = {.null_handle = null, .null_name = #null, .noun = text}
static const struct handle_words handle_words[] = {
    WORDS(OBJECT_COMM, MPI_COMM_NULL, "communicator"),
    WORDS(OBJECT_GROUP, MPI_GROUP_NULL, "group"),
    WORDS(OBJECT_DATATYPE, MPI_DATATYPE_NULL, "datatype"),
    WORDS(OBJECT_OP, MPI_OP_NULL, "operation"),
    WORDS(OBJECT_INFO, MPI_INFO_NULL, "info object"),
    WORDS(OBJECT_ERRHANDLER, MPI_ERRHANDLER_NULL, "error handler"),
    WORDS(OBJECT_REQUEST, MPI_REQUEST_NULL, "request"),
    WORDS(OBJECT_PROBED, MPI_MESSAGE_NULL, "message"),
    WORDS(OBJECT_SESSION, MPI_SESSION_NULL, "session"),
    WORDS(OBJECT_WINDOW, MPI_WIN_NULL, "window"),
    WORDS(OBJECT_FILE, MPI_FILE_NULL, "file"),
};

void explain_phase(void)
{
    error_detail_set(MPI_ERR_OTHER, library_phase == PHASE_FINALIZED
                                        ? "MPI has been finalized"
                                        : "MPI is not initialized: call MPI_Init first");
}

void explain_handle(const char *name, const void *handle, enum object_kind kind)
{
    const struct handle_words *words = &handle_words[kind - OBJECT_COMM];
    int error_class = handle_error_class(kind);
    if (handle == words->null_handle)
        error_detail_set(error_class, "%s is %s", name, words->null_name);
    else if (kind == OBJECT_COMM && (handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF))
        error_detail_set(error_class, "%s is %s, which exists only between MPI_Init and MPI_Finalize", name,
                         handle == MPI_COMM_WORLD ? "MPI_COMM_WORLD" : "MPI_COMM_SELF");
    else
        error_detail_set(error_class, "%s is %#lx, which is no valid %s", name, (unsigned long)handle,
                         words->noun);
}

void explain_rank(int error_class, const char *name, int rank, const struct group *group,
                  const struct comm *comm)
{
    const char *whole = "communicator";
    if (comm->inter)
        whole = group == comm->group ? "local group" : "remote group";
    error_detail_set(error_class, "%s is %d, but the %s has %d rank%s", name, rank, whole, group->size,
                     group->size == 1 ? "" : "s");
}

COLD static int reject_element(const char *name, MPI_Count index, const void *handle, enum object_kind kind)
{
    char element[64];
    snprintf(element, sizeof element, "%s[%lld]", name, (long long)index);
    return check_object(element, NULL, handle, kind);
}

int check_requests(const char *name, const MPI_Request *requests, MPI_Count length)
{
    for (MPI_Count i = 0; i < length; i++)
        if (requests[i] != MPI_REQUEST_NULL && !object_from_handle(requests[i], OBJECT_REQUEST))
            return reject_element(name, i, requests[i], OBJECT_REQUEST);
    return MPI_SUCCESS;
}

int check_datatypes(const char *name, const MPI_Datatype *datatypes, MPI_Count length)
{
    for (MPI_Count i = 0; i < length; i++)
        if (!object_from_handle(datatypes[i], OBJECT_DATATYPE))
            return reject_element(name, i, datatypes[i], OBJECT_DATATYPE);
    return MPI_SUCCESS;
}
