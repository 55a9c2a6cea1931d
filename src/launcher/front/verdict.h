/* Weighs what happened, in the order of spec/verdict.md, and keeps the one thing to report. It takes each
 * line, which may be NULL, and frees it. */
#pragma once

#include "launcher/front/job.h"

/* In the order of precedence. Of equal ones the first counts, but of quits that of the lowest rank. */
enum weight {
    WEIGHT_CUT_SHORT,
    WEIGHT_FATAL,
    WEIGHT_QUIT,
    WEIGHT_EXIT,
    WEIGHT_LOSS, /* counts only if no rank survives */
    WEIGHT_NONE,
};

/* A loss is told at once, anything else only if it is the verdict. The rank may be NULL. */
void verdict_note(enum weight weight, int status, const struct rank *rank, char *line);
void verdict_note_survivor(void);
/* Says the verdict, if there is one, and returns the status. */
int verdict_give(void);

static inline int status_of_request(int status)
{
    return status && !(status & 255) ? 1 : status & 255;
}
