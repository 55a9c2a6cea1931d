/* The text in which a rank, and its agent, say where the rank is. It is the payload of LINK_WAIT_REPORT and
 * of AGENT_INSPECTED. Each line begins with the character of its kind and ends with a newline. The writer
 * replaces the control characters of a user's names and paths. */
#pragma once

enum report_line_kind {
    /* From the rank. */
    REPORT_LINE_CALL = 'C',             /* "is in MPI_Recv" */
    REPORT_LINE_PEERS = 'P',            /* "rank 1, rank 2" */
    REPORT_LINE_NEED = 'N',             /* "needs a message from rank 1 with tag 7 on MPI_COMM_WORLD" */
    REPORT_LINE_UNMATCHED = 'U',        /* a message that nearly fits */
    REPORT_LINE_RETURN_ADDRESSES = 'R', /* of the waiting thread, innermost first, in hexadecimal */
    /* These two have no text. A better report follows if the application polls, or is expected to follow. */
    REPORT_LINE_MAY_BE_REPLACED = '?',
    REPORT_LINE_WILL_BE_REPLACED = '!',

    /* From the agent. */
    REPORT_LINE_CALL_SITE = 'S', /* "called from main at solver.c:12" */
    REPORT_LINE_REMARK = 'M',    /* "is stopped by a signal" */
    REPORT_LINE_STACK = 'T',     /* one line of the stack traces */
};

/* Stands before the number of each rank of the writer's own world, so that mpiexec can show the number as an
 * offset from the writer's. */
#define REPORT_RANK_MARK "\x1f"

enum { REPORT_MAX_RETURN_ADDRESSES = 48 };
