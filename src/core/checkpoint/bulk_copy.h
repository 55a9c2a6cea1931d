/* memcpy for the two large copies of a checkpoint, whose destinations differ from the usual. Any thread may
 * call.
 */
#pragma once

#include <stddef.h>

/* To memory that will not be read soon. It goes past the caches, which keep the program's data. */
void bulk_copy_to_cold(void *to, const void *from, size_t bytes);
/* To memory that may never have been touched, as after a restart. There the page faults would take five times
 * as long as the copy. */
void bulk_copy_to_untouched(void *to, const void *from, size_t bytes);
