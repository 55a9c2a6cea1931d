#include "core/checker/finding.h"

#include "core/engine/library_engine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void finding_report(const char *format, ...)
{
    char text[MPI_MAX_ERROR_STRING] = "--check: ";
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - used, format, arguments);
    va_end(arguments);
    errhandler_hooks.fatal(text, MPI_ERR_OTHER);
    abort();
}

const char *finding_comm_name(const struct comm *comm)
{
    return comm && comm->name && comm->name[0] ? comm->name : "an unnamed communicator";
}

const char *finding_context_name(const struct context *context)
{
    const struct comm *comm = comm_all;
    while (comm && comm->messages != context)
        comm = comm->next;
    return finding_comm_name(comm);
}

bool finding_is_excused_by_loss(void)
{
    return process_table_loss_error(library_engine) != MPI_SUCCESS;
}
