#include "core/error/predefined_classes.h"

#include "base/compiler.h"

#include <mpi.h>
#include <stddef.h>

#define ERROR(error_class, description)                                \
    {                                                                  \
        .code = error_class, .name = #error_class, .text = description \
    }
static const struct predefined_error predefined[] = {
    ERROR(MPI_SUCCESS, "no error"),
    ERROR(MPI_ERR_BUFFER, "invalid buffer"),
    ERROR(MPI_ERR_COUNT, "invalid count"),
    ERROR(MPI_ERR_TYPE, "invalid datatype"),
    ERROR(MPI_ERR_TAG, "invalid tag"),
    ERROR(MPI_ERR_COMM, "invalid communicator"),
    ERROR(MPI_ERR_RANK, "invalid rank"),
    ERROR(MPI_ERR_REQUEST, "invalid request"),
    ERROR(MPI_ERR_ROOT, "invalid root"),
    ERROR(MPI_ERR_GROUP, "invalid group"),
    ERROR(MPI_ERR_OP, "invalid operation"),
    ERROR(MPI_ERR_TOPOLOGY, "invalid topology"),
    ERROR(MPI_ERR_DIMS, "invalid dimensions"),
    ERROR(MPI_ERR_ARG, "invalid argument"),
    ERROR(MPI_ERR_UNKNOWN, "unknown error"),
    ERROR(MPI_ERR_TRUNCATE, "message truncated"),
    ERROR(MPI_ERR_OTHER, "other error"),
    ERROR(MPI_ERR_INTERN, "internal error"),
    ERROR(MPI_ERR_PENDING, "request still pending"),
    ERROR(MPI_ERR_IN_STATUS, "the error code is in the status"),
    ERROR(MPI_ERR_ACCESS, "permission denied"),
    ERROR(MPI_ERR_AMODE, "invalid access mode"),
    ERROR(MPI_ERR_ASSERT, "invalid assertion"),
    ERROR(MPI_ERR_BAD_FILE, "invalid file name"),
    ERROR(MPI_ERR_BASE, "invalid base address"),
    ERROR(MPI_ERR_CONVERSION, "a data conversion function failed"),
    ERROR(MPI_ERR_DISP, "invalid displacement"),
    ERROR(MPI_ERR_DUP_DATAREP, "data representation already registered"),
    ERROR(MPI_ERR_FILE_EXISTS, "file exists"),
    ERROR(MPI_ERR_FILE_IN_USE, "file in use"),
    ERROR(MPI_ERR_FILE, "invalid file handle"),
    ERROR(MPI_ERR_INFO_KEY, "invalid info key"),
    ERROR(MPI_ERR_INFO_NOKEY, "no such info key"),
    ERROR(MPI_ERR_INFO_VALUE, "invalid info value"),
    ERROR(MPI_ERR_INFO, "invalid info object"),
    ERROR(MPI_ERR_IO, "input or output error"),
    ERROR(MPI_ERR_KEYVAL, "invalid attribute key"),
    ERROR(MPI_ERR_LOCKTYPE, "invalid lock type"),
    ERROR(MPI_ERR_NAME, "no such service name"),
    ERROR(MPI_ERR_NO_MEM, "out of memory"),
    ERROR(MPI_ERR_NOT_SAME, "arguments differ between processes"),
    ERROR(MPI_ERR_NO_SPACE, "no space left"),
    ERROR(MPI_ERR_NO_SUCH_FILE, "no such file"),
    ERROR(MPI_ERR_PORT, "invalid port"),
    ERROR(MPI_ERR_QUOTA, "quota exceeded"),
    ERROR(MPI_ERR_READ_ONLY, "read-only file or file system"),
    ERROR(MPI_ERR_RMA_ATTACH, "memory cannot be attached"),
    ERROR(MPI_ERR_RMA_CONFLICT, "conflicting accesses to a window"),
    ERROR(MPI_ERR_RMA_RANGE, "access outside the window"),
    ERROR(MPI_ERR_RMA_SHARED, "memory cannot be shared"),
    ERROR(MPI_ERR_RMA_SYNC, "wrong synchronization of a window"),
    ERROR(MPI_ERR_SERVICE, "invalid service name"),
    ERROR(MPI_ERR_SIZE, "invalid size"),
    ERROR(MPI_ERR_SPAWN, "processes could not be spawned"),
    ERROR(MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"),
    ERROR(MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"),
    ERROR(MPI_ERR_WIN, "invalid window"),
    ERROR(MPI_ERR_RMA_FLAVOR, "wrong flavour of window"),
    ERROR(MPI_ERR_PROC_ABORTED, "a process has quit or was aborted"),
    ERROR(MPI_ERR_VALUE_TOO_LARGE, "value too large"),
    ERROR(MPI_ERR_SESSION, "invalid session"),
    ERROR(MPI_ERR_ERRHANDLER, "invalid error handler"),
    ERROR(MPI_ERR_ABI, "ABI error"),
    ERROR(MPI_T_ERR_CANNOT_INIT, "the tools interface cannot be initialized"),
    ERROR(MPI_T_ERR_NOT_ACCESSIBLE, "not accessible now"),
    ERROR(MPI_T_ERR_NOT_INITIALIZED, "the tools interface is not initialized"),
    ERROR(MPI_T_ERR_NOT_SUPPORTED, "not supported"),
    ERROR(MPI_T_ERR_MEMORY, "out of memory"),
    ERROR(MPI_T_ERR_INVALID, "invalid argument"),
    ERROR(MPI_T_ERR_INVALID_INDEX, "invalid index"),
    ERROR(MPI_T_ERR_INVALID_ITEM, "invalid item"),
    ERROR(MPI_T_ERR_INVALID_SESSION, "invalid performance session"),
    ERROR(MPI_T_ERR_INVALID_HANDLE, "invalid handle"),
    ERROR(MPI_T_ERR_INVALID_NAME, "invalid name"),
    ERROR(MPI_T_ERR_OUT_OF_HANDLES, "out of handles"),
    ERROR(MPI_T_ERR_OUT_OF_SESSIONS, "out of performance sessions"),
    ERROR(MPI_T_ERR_CVAR_SET_NOT_NOW, "the variable cannot be set now"),
    ERROR(MPI_T_ERR_CVAR_SET_NEVER, "the variable cannot be set any more"),
    ERROR(MPI_T_ERR_PVAR_NO_WRITE, "the variable cannot be written"),
    ERROR(MPI_T_ERR_PVAR_NO_STARTSTOP, "the variable cannot be started or stopped"),
    ERROR(MPI_T_ERR_PVAR_NO_ATOMIC, "the variable cannot be read and reset at once"),
    ERROR(MPI_ERR_LASTCODE, "the last of the standard's error codes"),
    ERROR(MPIX_ERR_PROC_FAILED, "a process has failed"),
    ERROR(MPIX_ERR_PROC_FAILED_PENDING, "a possible sender has failed, and the receive is still pending"),
    ERROR(MPIX_ERR_REVOKED, "the communicator is revoked"),
};

const struct predefined_error *error_find_predefined(int code)
{
    for (size_t i = 0; i < array_length(predefined); i++)
        if (predefined[i].code == code)
            return &predefined[i];
    return NULL;
}
