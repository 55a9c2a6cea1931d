/* Opens library_engine and its transports, as the settings and launch_info ask. Errors are explained. Call
 * with the global lock held. */
#pragma once

/* It also starts the progress thread. */
int engine_startup_open(void);
int engine_startup_add_transports(void);
/* On an oversubscribed host; see processor_balance.h. It needs the addresses of the world. */
int engine_startup_assign_processor(void);
