/* The tool information interface, MPI_T. Each setting is a control variable, a read-only text named like its
 * EXEUNT_ variable, in the one category "exeunt". There are no performance variables, events or enumerations.
 * Each function returns an MPI_T code. Call with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"

int mpit_init(int required, int *provided);
int mpit_finalize(void);
/* Both return MPI_T_ERR_NOT_INITIALIZED outside MPI_T_init_thread and MPI_T_finalize. Otherwise the first
 * sets `*result`, if there is one, and the second returns the code. */
int mpit_return_value(int *result, int value);
int mpit_return_code(int error);

int mpit_cvar_get_num(int *count);
int mpit_cvar_get_index(const char *name, int *index);
int mpit_cvar_get_info(int index, char *name, int *name_length, int *verbosity, struct datatype **datatype,
                       MPI_T_enum *enumeration, char *help, int *help_length, int *binding, int *scope);
int mpit_cvar_handle_alloc(int index, MPI_T_cvar_handle *handle, int *count);
int mpit_cvar_handle_free(MPI_T_cvar_handle *handle);
int mpit_cvar_read(MPI_T_cvar_handle handle, void *text);

int mpit_category_get_index(const char *name, int *index);
int mpit_category_get_info(int index, char *name, int *name_length, char *help, int *help_length,
                           int *variables, int *performance_variables, int *categories);
/* Lists the category's control variables, or with `room` 0 its members of any other kind. `count` may be
 * NULL. */
int mpit_category_list(int index, int room, int *indices, int *count);

int mpit_pvar_session_create(MPI_T_pvar_session *session);
int mpit_pvar_session_free(MPI_T_pvar_session *session);
/* Starting, stopping and resetting, which can only be of all the variables. */
int mpit_pvar_control(MPI_T_pvar_session session, MPI_T_pvar_handle handle);
