/* For a new process that must not keep its parent's descriptors open. */
#pragma once

/* Closes every descriptor from this one up. It makes only system calls, so the child of a vfork may call it.
 */
void inherited_descriptors_close(int first);
