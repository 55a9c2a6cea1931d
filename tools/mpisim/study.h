/* How the control plane scales, on a network that takes 50 to 100 microseconds and loses nothing. */
#pragma once

#include <stdint.h>

/* Prints one row of measurements, as JSON. */
void study_run(uint32_t size);
