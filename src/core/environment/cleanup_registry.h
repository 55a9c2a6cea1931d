/* The clean-up registry of mpix_quit.h. Errors are explained. Call with the global lock held. */
#pragma once

int cleanup_register_path(const char *path, int *ticket);
int cleanup_register_shm(const char *name, int *ticket);
int cleanup_register_sysv(int kind, int id, int *ticket);
int cleanup_cancel(int ticket);
