/* The layout of a new file on Lustre. Any thread may call this. */
#pragma once

#include <stdbool.h>

/* If the path is on Lustre and names no file yet, creates one with these stripes, where 0 stands for the
 * folder's default. Stripes that Lustre refuses leave the default too. Returns whether it made the file. */
bool lustre_create_striped(const char *path, long long stripe_count, long long stripe_bytes);
