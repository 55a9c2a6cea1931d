/* Error handlers, and the raising of an error on the object that it concerns. Handlers are counted by
 * reference; the predefined ones are static. Call with the global lock held. */
#pragma once

#include "base/compiler.h"
#include "core/runtime/object.h"

#include <mpi.h>

/* Any of the four kinds of user function, in any language. */
typedef void errhandler_function(void);
/* Calls a user function by its language's convention, without the global lock. `handle` is the object's C
 * handle. */
typedef void errhandler_invoker(errhandler_function *function, void *handle, int *code);

struct errhandler {
    struct object object;
    enum object_kind serves; /* OBJECT_NONE for a predefined handler, which serves every kind */
    errhandler_function *function;
    errhandler_invoker *invoke; /* starts as C's; another language's binding replaces it */
};

/* What a communicator, a window, a file and a session begin with:
 *     struct window { union { struct object object; struct error_owner errors; }; ... }; */
struct error_owner {
    struct object object;
    struct errhandler *handler; /* a reference. NULL stands for the initial handler */
};

/* Runs the handler of `object` and returns the code that the MPI function is to return. An object that is
 * NULL or has no handler of its own (a datatype, say) stands for MPI_COMM_SELF, or for the initial handler
 * where that does not exist. A handler stands for itself, and gets a null handle. The object named with
 * error_object_set takes precedence. */
COLD int errhandler_raise(struct object *object, const char *function, int code);

/* Makes the next errhandler_raise of this thread return MPI_ERR_IN_STATUS. Its handler still gets the code of
 * the operation that failed, as the standard asks. */
void errhandler_return_in_status(void);

/* Stands for MPI_FILE_NULL, whose handler new files inherit and calls without a file raise. */
extern struct error_owner errhandler_file_default;

/* Set when the library is put together, before main. The first two do not return; each reports `message`, a
 * line that names the function. */
struct errhandler_hooks {
    void (*fatal)(const char *message, int code);
    /* MPI_ERRORS_ABORT on this communicator, window, file or session; NULL if there is no object. */
    void (*abort)(struct object *object, const char *message, int code);
    /* While it is true, MPI_ERR_PROC_ABORTED is returned without a fatal or aborting handler being run. */
    bool (*is_quitting)(void);
    /* Runs before MPI_ERR_PROC_ABORTED is raised in this function, and need not return. */
    void (*on_proc_aborted)(const char *function);
};
extern struct errhandler_hooks errhandler_hooks;

/* If set, it calls `invoke` with the other arguments, outside the global lock. A user's function may leave by
 * longjmp or an exception, and then the MPI call never returns. */
extern void (*errhandler_invoke_hook)(errhandler_invoker *invoke, errhandler_function *function, void *handle,
                                      int *code);

/* The handler of MPI_COMM_WORLD and MPI_COMM_SELF at first, and of errors outside of the world model. It
 * starts as MPI_ERRORS_ARE_FATAL and must be predefined. */
extern MPI_Errhandler errhandler_initial;

static inline struct errhandler *errhandler_predefined(MPI_Errhandler handle)
{
    return (struct errhandler *)object_predefined[(uintptr_t)handle];
}

/* Both accept NULL. */
struct errhandler *errhandler_retain(struct errhandler *errhandler);
void errhandler_release(struct errhandler *errhandler);
/* An explained error unless the handler may be set on objects of this kind. */
int errhandler_check_kind(const struct errhandler *errhandler, enum object_kind kind);

/* The MPI functions, for all four kinds. `owner` points to an object that begins with struct error_owner;
 * NULL stands for MPI_FILE_NULL. `function` is the user's function, of the kind's own type. */
int errhandler_create(enum object_kind kind, errhandler_function *function, struct errhandler **errhandler);
int errhandler_set(void *owner, struct errhandler *errhandler);
int errhandler_get(void *owner, struct errhandler **errhandler);
int errhandler_call(void *owner, int code);
int errhandler_free(struct errhandler *errhandler);

/* Makes the predefined handlers. */
void errhandler_predefine(void);
