/* The tool information interface. Each setting is a control variable, a read-only text named like its EXEUNT_
 * variable, in the one category "exeunt". There are no performance variables, events or enumerations. Each
 * function returns an MPI_T code. Call with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"

int tools_initialize(int required, int *provided);
int tools_finalize(void);
/* For questions whose answer never changes: sets `*result`, or returns the error. */
int tools_answer(int *result, int value);
int tools_refuse(int error);

int tools_count_variables(int *count);
int tools_find_variable(const char *name, int *index);
int tools_describe_variable(int index, char *name, int *name_length, int *verbosity,
                            struct datatype **datatype, MPI_T_enum *enumeration, char *help, int *help_length,
                            int *binding, int *scope);
int tools_open_variable(int index, MPI_T_cvar_handle *handle, int *count);
int tools_close_variable(MPI_T_cvar_handle *handle);
int tools_read_variable(MPI_T_cvar_handle handle, void *text);

int tools_find_category(const char *name, int *index);
int tools_describe_category(int index, char *name, int *name_length, char *help, int *help_length,
                            int *variables, int *performance_variables, int *categories);
/* Lists the category's control variables, or with `room` 0 its members of any other kind. `count` may be
 * NULL. */
int tools_list_category(int index, int room, int *indices, int *count);

int tools_open_session(MPI_T_pvar_session *session);
int tools_close_session(MPI_T_pvar_session *session);
/* Starting, stopping and resetting, which can only be of all the variables. */
int tools_use_session(MPI_T_pvar_session session, MPI_T_pvar_handle handle);
