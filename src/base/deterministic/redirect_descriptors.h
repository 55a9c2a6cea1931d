/* Waits for descriptors, and the calls that may end another thread's. The sockets are local ones, on which
 * what is sent has arrived when the call returns. So a wait is a poll that does not block, repeated whenever
 * the other end has been used. See redirect.h. */
#pragma once

#include <stdbool.h>

bool redirect_descriptors(const void *address);
