/* The names of signals, which glibc gives only since 2.32. Any thread may call this. */
#pragma once

/* Such as "TERM". NULL for a real-time signal, and for a number that is no signal. */
const char *signal_abbreviation(int signal);
