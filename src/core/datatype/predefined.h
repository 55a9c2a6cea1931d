/* The named predefined datatypes, such as MPI_INT and MPI_DOUBLE_INT. They are static. Call with the global
 * lock held. */
#pragma once

#include "core/datatype/constructor_common.h"

/* Finishes a permanent datatype that is laid out as a C struct of a value and an index. */
int predefined_finish_pair(struct builder *builder, struct datatype *value, struct datatype *index,
                           struct datatype **pair);
/* The named pair of these two, or NULL. */
struct datatype *predefined_find_pair(const struct datatype *value, const struct datatype *index);

/* Makes the predefined datatypes. */
void datatype_predefine_all(void);
