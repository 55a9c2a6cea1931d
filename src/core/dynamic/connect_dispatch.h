/* Receives connect messages, and passes each to the part of this chapter that it is for. */
#pragma once

/* Call once, with the global lock held. */
void connect_dispatch_register(void);
