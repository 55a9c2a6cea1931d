/* Keeps the end of this process from losing what it has sent over a network; engine_flush is here too. Call
 * with the global lock held. */
#pragma once

/* From now on, exit waits a while for the peers' hosts to acknowledge what was sent. */
void flush_enable_at_exit(void);
