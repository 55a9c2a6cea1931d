#include "core/error/codes.h"

#include "base/memory.h"
#include "core/error/predefined_classes.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A class or a code that the user added. Their numbers follow the predefined ones, and are reused. */
struct added_error {
    int error_class; /* its own number if it is a class; 0 in a free slot */
    int codes;       /* how many the class has */
    char *text;
};

enum { FIRST_ADDED = MPIX_ERR_REVOKED + 1, MIN_SLOTS = 16 };
static struct added_error *added;
static int added_count, added_capacity; /* of slots, free ones included */
/* The numbers of the free slots, as a binary heap with the lowest on top. That one is reused first, which
 * keeps MPI_LASTUSEDCODE low. */
static int *free_codes, free_count;
int error_last_used = FIRST_ADDED - 1;

static _Thread_local struct {
    int code;
    char message[MPI_MAX_ERROR_STRING];
} latest;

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
    const struct predefined_error *known = error_find_predefined(code);
    return known ? known->text : NULL;
}

const char *error_name(int code)
{
    const struct predefined_error *known = error_find_predefined(code);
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
    if (error_find_predefined(code)) {
        *error_class = code;
        return MPI_SUCCESS;
    }
    global_lock_acquire_from_any_thread("MPI_Error_class");
    const struct added_error *error = find_added(code);
    if (error)
        *error_class = error->error_class;
    global_lock_release();
    return error ? MPI_SUCCESS : unknown_code(code);
}

int error_get_string(int code, char *string, int *length)
{
    const char *text = error_text(code);
    const char *name = error_name(code);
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

static void push_free_code(int code)
{
    int index = free_count++;
    for (; index > 0 && free_codes[(index - 1) / 2] > code; index = (index - 1) / 2)
        free_codes[index] = free_codes[(index - 1) / 2];
    free_codes[index] = code;
}

static int pop_lowest_free_code(void)
{
    int lowest = free_codes[0];
    int moved = free_codes[--free_count];
    int index = 0;
    for (int child = 1; child < free_count; child = 2 * index + 1) {
        if (child + 1 < free_count && free_codes[child + 1] < free_codes[child])
            child++;
        if (moved < free_codes[child])
            break;
        free_codes[index] = free_codes[child];
        index = child;
    }
    free_codes[index] = moved;
    return lowest;
}

static int append_slot(void)
{
    if (added_count == added_capacity) {
        added_capacity = 2 * added_capacity + MIN_SLOTS;
        added = memory_resize(added, added_capacity, sizeof *added);
        free_codes = memory_resize(free_codes, added_capacity, sizeof *free_codes);
    }
    return FIRST_ADDED + added_count++;
}

/* With no class, the new number is a class itself. */
static int add_error(int error_class)
{
    int code = free_count ? pop_lowest_free_code() : append_slot();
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
    bool is_added_class = parent && parent->error_class == error_class;
    bool is_predefined_class = error_class != MPI_SUCCESS && error_find_predefined(error_class);
    if (!is_added_class && !is_predefined_class)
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
    push_free_code(code);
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
