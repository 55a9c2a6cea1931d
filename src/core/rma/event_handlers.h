/* Hands each packet, each termination of a process and each revocation to the windows that it concerns. */
#pragma once

/* Call once, before the first window is made. */
void rma_register_handlers(void);
