/* Keeps two jobs from using one folder at the same time. Each would remove the other's checkpoints, and might
 * restore them. Call with the global lock held. */
#pragma once

/* Marks the folder, which must exist, as this job's until this process terminates. Returns an explained error
 * if another job has marked it. Where the mark cannot be made, as on a file system that is read-only or has
 * no locks, it succeeds. */
int folder_lock_take(void);
