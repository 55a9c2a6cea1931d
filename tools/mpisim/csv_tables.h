/* The two tables of a measurement, as CSV: a row for each run, and one for each failure. The caller owns the
 * files. */
#pragma once

#include "measurement.h"

struct csv_tables {
    FILE *runs;
    FILE *failures; /* may be NULL */
};

void csv_tables_write_headings(struct csv_tables tables);
void csv_tables_write_run(struct csv_tables tables, const struct conditions *conditions, uint64_t seed,
                          const struct measurement *measurement);
