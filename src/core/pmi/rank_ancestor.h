/* Tells a rank from a program that a rank has run, as by system(). Both have the launcher's variables, and a
 * library cannot safely change its process's environment, so this looks at the ancestors in /proc. Any thread
 * may call it. */
#pragma once

#include <stdbool.h>

/* Whether this process descends from one that has initialized MPI, and the nearest such was started with the
 * same value of this variable. If it has another, a launcher stands between the two. */
bool rank_ancestor_has_same(const char *variable);
