/* Exeunt's MPI: the types, constants and functions of the MPI 5.0 standard ABI, and the MPIX_ extensions. */
#ifndef EXEUNT_MPI_H
#define EXEUNT_MPI_H

#include <stddef.h>
#include <stdint.h>

#define MPI_VERSION 5
#define MPI_SUBVERSION 0
#define MPI_ABI_VERSION 1
#define MPI_ABI_SUBVERSION 0

/* Lets a program tell this library from other implementations of the ABI. */
#define EXEUNT_MPI 1

#ifdef __cplusplus
extern "C" {
#endif

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;

/* The tags of these structures are part of the ABI, since C++ puts them in the names of symbols. */
typedef struct MPI_ABI_Comm *MPI_Comm;
typedef struct MPI_ABI_Datatype *MPI_Datatype;
typedef struct MPI_ABI_Errhandler *MPI_Errhandler;
typedef struct MPI_ABI_File *MPI_File;
typedef struct MPI_ABI_Group *MPI_Group;
typedef struct MPI_ABI_Info *MPI_Info;
typedef struct MPI_ABI_Message *MPI_Message;
typedef struct MPI_ABI_Op *MPI_Op;
typedef struct MPI_ABI_Request *MPI_Request;
typedef struct MPI_ABI_Session *MPI_Session;
typedef struct MPI_ABI_Win *MPI_Win;

typedef struct MPI_ABI_T_cvar_handle *MPI_T_cvar_handle;
typedef struct MPI_ABI_T_enum *MPI_T_enum;
typedef struct MPI_ABI_T_event_instance *MPI_T_event_instance;
typedef struct MPI_ABI_T_event_registration *MPI_T_event_registration;
typedef struct MPI_ABI_T_pvar_handle *MPI_T_pvar_handle;
typedef struct MPI_ABI_T_pvar_session *MPI_T_pvar_session;

typedef enum MPI_T_cb_safety {
    MPI_T_CB_REQUIRE_NONE = 0,
    MPI_T_CB_REQUIRE_MPI_RESTRICTED = 3,
    MPI_T_CB_REQUIRE_THREAD_SAFE = 15,
    MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE = 63
} MPI_T_cb_safety;

typedef enum MPI_T_source_order { MPI_T_SOURCE_ORDERED = 1, MPI_T_SOURCE_UNORDERED = 2 } MPI_T_source_order;

/* Reductions */
typedef void MPI_User_function(void *in, void *inout, int *length, MPI_Datatype *datatype);
typedef void MPI_User_function_c(void *in, void *inout, MPI_Count *length, MPI_Datatype *datatype);

/* Attributes. A copy function stores the new value through `copy`, which is really a void **. */
typedef int MPI_Comm_copy_attr_function(MPI_Comm comm, int keyval, void *state, void *value, void *copy,
                                        int *keep);
typedef int MPI_Type_copy_attr_function(MPI_Datatype datatype, int keyval, void *state, void *value,
                                        void *copy, int *keep);
typedef int MPI_Win_copy_attr_function(MPI_Win win, int keyval, void *state, void *value, void *copy,
                                       int *keep);
typedef int MPI_Comm_delete_attr_function(MPI_Comm comm, int keyval, void *value, void *state);
typedef int MPI_Type_delete_attr_function(MPI_Datatype datatype, int keyval, void *value, void *state);
typedef int MPI_Win_delete_attr_function(MPI_Win win, int keyval, void *value, void *state);
typedef MPI_Comm_copy_attr_function MPI_Copy_function;
typedef MPI_Comm_delete_attr_function MPI_Delete_function;

/* Error handlers */
typedef void MPI_Comm_errhandler_function(MPI_Comm *comm, int *code, ...);
typedef void MPI_File_errhandler_function(MPI_File *file, int *code, ...);
typedef void MPI_Session_errhandler_function(MPI_Session *session, int *code, ...);
typedef void MPI_Win_errhandler_function(MPI_Win *win, int *code, ...);
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn;
typedef MPI_File_errhandler_function MPI_File_errhandler_fn;
typedef MPI_Session_errhandler_function MPI_Session_errhandler_fn;
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;

/* Generalized requests */
typedef int MPI_Grequest_query_function(void *state, MPI_Status *status);
typedef int MPI_Grequest_free_function(void *state);
typedef int MPI_Grequest_cancel_function(void *state, int complete);

/* Data representations of files */
typedef int MPI_Datarep_extent_function(MPI_Datatype datatype, MPI_Aint *extent, void *state);
typedef int MPI_Datarep_conversion_function(void *memory, MPI_Datatype datatype, int count, void *file_data,
                                            MPI_Offset position, void *state);
typedef int MPI_Datarep_conversion_function_c(void *memory, MPI_Datatype datatype, MPI_Count count,
                                              void *file_data, MPI_Offset position, void *state);

/* Events for tools */
typedef void MPI_T_event_cb_function(MPI_T_event_instance event, MPI_T_event_registration registration,
                                     MPI_T_cb_safety safety, void *state);
typedef void MPI_T_event_free_cb_function(MPI_T_event_registration registration, MPI_T_cb_safety safety,
                                          void *state);
typedef void MPI_T_event_dropped_cb_function(MPI_Count count, MPI_T_event_registration registration,
                                             int source, MPI_T_cb_safety safety, void *state);

/* The ABI leaves out the conversions to and from Fortran, which mixed programs use. A Fortran handle is the
 * integer form of the C handle, and a Fortran status has the layout of a C one. */
typedef int MPI_Fint;
typedef MPI_Status MPI_F08_status;

/* These four are in the Fortran library. */
extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

#include "exeunt/mpi_constants.h"
#include "exeunt/mpi_functions.h"
#include "exeunt/mpi_provisional.h"

#ifndef EXEUNT_NO_REMOVED_NAMES
#include "exeunt/mpi_removed.h"
#endif

#ifdef __cplusplus
}
#endif

#ifdef Py_PYTHON_H
#include "exeunt/mpi4py_features.h"
#endif

#endif
