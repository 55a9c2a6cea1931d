/* What the makers of predefined datatypes share. Call with the global lock held. */
#pragma once

#include "core/datatype/builder.h"

/* Finishes a permanent datatype that is laid out as a C struct of a value and an index. */
int predefined_finish_pair(struct builder *builder, struct datatype *value, struct datatype *index,
                           struct datatype **pair);
/* The named pair of these two, or NULL. */
struct datatype *predefined_find_pair(const struct datatype *value, const struct datatype *index);

/* Makes the predefined datatypes. */
void datatype_predefine_all(void);
