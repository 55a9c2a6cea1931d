/* Merges the output of many writers into one file, so that no two share a line. Only the main thread may call
 * these. */
#pragma once

#include "launcher/front/output_writer.h"

/* The payload of one AGENT_OUTPUT, or a line of mpiexec's own. The merger copies what it keeps. */
struct output_piece {
    struct process_id writer;
    const char *prefix; /* for each line; may be empty */
    const char *bytes;
    size_t count; /* 0 when the writer has closed its stream */
    struct agent_handle *agent;
    int credit;
};

/* Start from the first two fields. It must last as long as the process. */
struct line_merger {
    struct output_file file;
    bool is_terminal;
    /* The last line, while it is unfinished. */
    struct unfinished_line {
        struct process_id writer; /* world 0 if there is none */
        char last_byte;
        bool is_redrawn; /* as a progress bar is, with carriage returns */
        bool is_long;    /* the pieces of other writers are held until it ends */
    } line;
    struct held_piece *held;
    size_t held_bytes;
};

void line_merger_add(struct line_merger *merger, const struct output_piece *piece);
/* Writes all that is held, even if that breaks a long line. */
void line_merger_flush(struct line_merger *merger);
