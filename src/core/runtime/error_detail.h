/* The explanation of an error. Whoever first sees an error explains it here and returns its class; the entry
 * point then hands both to the error handler. Each thread has its own. */
#pragma once

#include "base/compiler.h"

/* Returns error_class. The text names the argument and its value, and leaves the function's name out:
 * error_detail(MPI_ERR_RANK, "dest is %d, but the communicator has %d ranks", ...) */
COLD PRINTF_LIKE(2) void error_detail_set(int error_class, const char *format, ...);
#define error_detail(error_class, ...) (error_detail_set(error_class, __VA_ARGS__), (int)(error_class))

/* The latest explanation if it was of this class, else "". Taking it clears it; the text lasts until the
 * next. */
const char *error_detail_take(int error_class);

/* Makes the latest explanation that of another class. */
void error_detail_set_class(int error_class);

/* Names the object on whose handler the error is to be raised, where the entry point cannot tell from the
 * arguments (waits, matched receives). The object must outlive the call. */
struct object;
void error_object_set(struct object *object);
struct object *error_object_take(void);
