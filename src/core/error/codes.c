#include "core/error/codes.h"

#include "base/memory.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct predefined_error {
    int code;
    const char *name, *text;
};

#define ERROR(code, text) \
    {                     \
        code, #code, text \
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

/* A class or a code that the user added. Their numbers follow the predefined ones, and are reused. */
struct added_error {
    int error_class; /* its own number if it is a class; 0 in a free slot */
    int codes;       /* how many the class has */
    char *text;
};

enum { FIRST_ADDED = MPIX_ERR_REVOKED + 1 };
static struct added_error *added;
static int added_count, added_capacity; /* of slots, free ones included */
/* The numbers of the free slots, as a binary heap with the lowest on top. That one is reused first, which
 * keeps MPI_LASTUSEDCODE low. */
static int *vacancies, vacancy_count;
int error_last_used = FIRST_ADDED - 1;

static _Thread_local struct {
    int code;
    char message[MPI_MAX_ERROR_STRING];
} latest;

static const struct predefined_error *find_predefined(int code)
{
    for (size_t i = 0; i < array_length(predefined); i++)
        if (predefined[i].code == code)
            return &predefined[i];
    return NULL;
}

static struct added_error *find_added(int code)
{
    if (code < FIRST_ADDED || code > error_last_used || !added[code - FIRST_ADDED].error_class)
        return NULL;
    return &added[code - FIRST_ADDED];
}

const char *error_text(int code)
{
    const struct added_error *error = find_added(code);
    if (error)
        return error->text ? error->text : "";
    const struct predefined_error *known = find_predefined(code);
    return known ? known->text : NULL;
}

const char *error_name(int code)
{
    const struct predefined_error *known = find_predefined(code);
    return known ? known->name : NULL;
}

void error_remember(int code, const char *message)
{
    latest.code = code;
    snprintf(latest.message, sizeof latest.message, "%s", message);
}

static int unknown_code(int code)
{
    return error_detail(MPI_ERR_ARG, "errorcode is %d, which is no error code", code);
}

int error_get_class(int code, int *error_class)
{
    /* Programs ask this after every send, so the library's own codes need no global lock. */
    if (find_predefined(code)) {
        *error_class = code;
        return MPI_SUCCESS;
    }
    global_lock_enter_concurrently("MPI_Error_class");
    const struct added_error *error = find_added(code);
    if (error)
        *error_class = error->error_class;
    global_lock_release();
    return error ? MPI_SUCCESS : unknown_code(code);
}

int error_get_string(int code, char *string, int *length)
{
    const char *text = error_text(code), *name = error_name(code);
    if (!text)
        return unknown_code(code);
    int wanted;
    if (!name)
        wanted = snprintf(string, MPI_MAX_ERROR_STRING, "%s", text);
    else if (code == latest.code && latest.message[0])
        wanted =
            snprintf(string, MPI_MAX_ERROR_STRING, "%s: %s (last raised by %s)", name, text, latest.message);
    else
        wanted = snprintf(string, MPI_MAX_ERROR_STRING, "%s: %s", name, text);
    *length = wanted < MPI_MAX_ERROR_STRING ? wanted : MPI_MAX_ERROR_STRING - 1;
    return MPI_SUCCESS;
}

static void push_vacancy(int code)
{
    int place = vacancy_count++;
    for (; place > 0 && vacancies[(place - 1) / 2] > code; place = (place - 1) / 2)
        vacancies[place] = vacancies[(place - 1) / 2];
    vacancies[place] = code;
}

static int pop_vacancy(void)
{
    int lowest = vacancies[0], moved = vacancies[--vacancy_count], place = 0;
    for (int child = 1; child < vacancy_count; child = 2 * place + 1) {
        if (child + 1 < vacancy_count && vacancies[child + 1] < vacancies[child])
            child++;
        if (moved < vacancies[child])
            break;
        vacancies[place] = vacancies[child];
        place = child;
    }
    vacancies[place] = moved;
    return lowest;
}

static int append_slot(void)
{
    if (added_count == added_capacity) {
        added_capacity = 2 * added_capacity + 16;
        added = memory_resize(added, added_capacity, sizeof *added);
        vacancies = memory_resize(vacancies, added_capacity, sizeof *vacancies);
    }
    return FIRST_ADDED + added_count++;
}

/* With no class, the new number is a class itself. */
static int add_error(int error_class)
{
    int code = vacancy_count ? pop_vacancy() : append_slot();
    added[code - FIRST_ADDED] = (struct added_error){.error_class = error_class ? error_class : code};
    if (code > error_last_used)
        error_last_used = code;
    return code;
}

int error_add_class(int *error_class)
{
    *error_class = add_error(0);
    return MPI_SUCCESS;
}

int error_add_code(int error_class, int *code)
{
    struct added_error *parent = find_added(error_class);
    if (parent ? parent->error_class != error_class
               : error_class == MPI_SUCCESS || !find_predefined(error_class))
        return error_detail(MPI_ERR_ARG, "errorclass is %d, which is no class of errors", error_class);
    if (parent)
        parent->codes++;
    *code = add_error(error_class);
    return MPI_SUCCESS;
}

int error_add_string(int code, const char *string)
{
    struct added_error *error = find_added(code);
    if (!error)
        return error_detail(MPI_ERR_ARG, "errorcode is %d, which is no class or code that was added", code);
    if (strlen(string) >= MPI_MAX_ERROR_STRING)
        return error_detail(MPI_ERR_ARG, "string has %zu characters, but at most %d fit", strlen(string),
                            MPI_MAX_ERROR_STRING - 1);
    free(error->text);
    error->text = memory_copy_string(string);
    return MPI_SUCCESS;
}

static int remove_error(int code, const char *argument)
{
    struct added_error *error = find_added(code);
    if (error->text)
        return error_detail(MPI_ERR_ARG, "%s is %d, whose string has not been removed", argument, code);
    if (error->codes)
        return error_detail(MPI_ERR_ARG, "%s is %d, which still has %d codes", argument, code, error->codes);
    struct added_error *parent = find_added(error->error_class);
    if (parent && parent != error)
        parent->codes--;
    error->error_class = 0;
    push_vacancy(code);
    while (error_last_used >= FIRST_ADDED && !find_added(error_last_used))
        error_last_used--;
    return MPI_SUCCESS;
}

int error_remove_class(int error_class)
{
    const struct added_error *error = find_added(error_class);
    if (!error || error->error_class != error_class)
        return error_detail(MPI_ERR_ARG, "errorclass is %d, which is no class that was added", error_class);
    return remove_error(error_class, "errorclass");
}

int error_remove_code(int code)
{
    const struct added_error *error = find_added(code);
    if (!error || error->error_class == code)
        return error_detail(MPI_ERR_ARG, "errorcode is %d, which is no code that was added", code);
    return remove_error(code, "errorcode");
}

int error_remove_string(int code)
{
    struct added_error *error = find_added(code);
    if (!error || !error->text)
        return error_detail(MPI_ERR_ARG, "errorcode is %d, to which no string was added", code);
    free(error->text);
    error->text = NULL;
    return MPI_SUCCESS;
}
