/* Keeps exit from losing what this process has sent over a network. Call with the global lock held. */
#pragma once

/* From now on, exit waits a while for the peers' hosts to acknowledge what was sent. */
void exit_flush_enable(void);
