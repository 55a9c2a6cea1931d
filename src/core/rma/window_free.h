/* Frees a window. Errors are explained. Call with the global lock held. */
#pragma once

struct window;

/* MPI_Win_free. Collective. */
int window_free(struct window *window);
/* Local. For a window that its constructor, or that of a file, does not hand out. */
void window_destroy(struct window *window);
