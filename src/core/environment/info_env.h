/* Fills in MPI_INFO_ENV. Call with the global lock held, once launch_info is known. */
#pragma once

/* `argv` may be NULL. A later call replaces the values of an earlier one. */
void info_env_describe_launch(int argc, char **argv);
