#include "base/mpi_function_list.h"

void (*trace_call_hook)(enum call call, enum call_moment moment);

/* Arrays and not pointers, which the loader would have to relocate in every rank. */
static const char names[CALL_COUNT][CALL_NAME_SIZE] = {
#define CALL_STRING(name) #name,
    EACH_CALL(CALL_STRING)};

const char *call_name(enum call call)
{
    return names[call];
}
