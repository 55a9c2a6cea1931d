/* What the library does when a rank calls exit, or returns from main. */
#pragma once

/* Call once, when the service thread has started. */
void exit_handler_register(void);
