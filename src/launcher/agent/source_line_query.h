/* `mpiexec --source-line FILE OFFSET` prints the function and source line of a place in a program or shared
 * library. `mpiscenario explore` asks that, so that its findings name lines as mpiexec's reports do. */
#pragma once

#define SOURCE_LINE_OPTION "--source-line"

/* The offset counts from the file's first mapping. Returns the exit status. */
int source_line_query_run(const char *path, const char *offset);
