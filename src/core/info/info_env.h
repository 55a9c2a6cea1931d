/* MPI_INFO_ENV and MPI_Info_create_env, which describe how this process was started. Call with the global
 * lock held. */
#pragma once

struct info;

/* MPI_INFO_ENV, which MPI_Init fills. */
extern struct info info_environment;
/* Puts what is known without a launcher: command, argv, host, arch and wdir. With no argv, takes the
 * process's own command line. */
void info_describe_process(struct info *info, int argc, char **argv);
int info_create_env(int argc, char **argv, struct info **info);

/* Makes MPI_INFO_ENV, which is empty until MPI is initialized. */
void info_predefine_environment(void);
