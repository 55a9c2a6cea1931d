/* Any thread may call this. */
#pragma once

/* How many processors the calling thread may run on; 0 if that cannot be told. */
unsigned processor_count_allowed(void);
