#include "core/error/errhandler.h"

#include "base/memory.h"
#include "core/error/codes.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <stdio.h>
#include <stdlib.h>

struct errhandler_hooks errhandler_hooks;
void (*errhandler_invoke_hook)(errhandler_invoker *invoke, errhandler_function *function, void *handle,
                               int *code);
MPI_Errhandler errhandler_initial = MPI_ERRORS_ARE_FATAL;

static struct errhandler errors_are_fatal, errors_abort, errors_return;
struct error_owner errhandler_file_default = {.object.kind = OBJECT_FILE, .handler = &errors_return};

void errhandler_predefine(void)
{
    object_predefine(&errors_are_fatal.object, OBJECT_ERRHANDLER, MPI_ERRORS_ARE_FATAL);
    object_predefine(&errors_abort.object, OBJECT_ERRHANDLER, MPI_ERRORS_ABORT);
    object_predefine(&errors_return.object, OBJECT_ERRHANDLER, MPI_ERRORS_RETURN);
    object_predefine(&errhandler_file_default.object, OBJECT_FILE, MPI_FILE_NULL);
}

/* NULL for a kind that has no error handler. */
static const char *kind_name(enum object_kind kind)
{
    switch (kind) {
    case OBJECT_COMM:
        return "communicator";
    case OBJECT_WINDOW:
        return "window";
    case OBJECT_FILE:
        return "file";
    case OBJECT_SESSION:
        return "session";
    default:
        return NULL;
    }
}

/* Since MPI 4.0 an error that concerns no object is raised on MPI_COMM_SELF. Older programs expect it on
 * MPI_COMM_WORLD, which therefore stands in until MPI_COMM_SELF is given a handler. */
static struct error_owner *default_owner(void)
{
    struct error_owner *self = object_from_handle(MPI_COMM_SELF, OBJECT_COMM);
    struct error_owner *world = object_from_handle(MPI_COMM_WORLD, OBJECT_COMM);
    bool self_has_none = self && !self->handler;
    bool world_has_one = world && world->handler;
    return self_has_none && world_has_one ? world : self;
}

static struct errhandler *handler_of(const struct error_owner *owner)
{
    return owner && owner->handler ? owner->handler : errhandler_predefined(errhandler_initial);
}

static void invoke_from_c(errhandler_function *function, void *handle, int *code)
{
    /* The four kinds of function differ only in the type of the handle, and every handle is a pointer. */
    MPI_Comm comm = handle;
    ((MPI_Comm_errhandler_function *)function)(&comm, code);
}

static void terminate_for_error(struct error_owner *owner, bool whole_job, const char *explanation, int code)
{
    if (code == MPI_ERR_PROC_ABORTED && errhandler_hooks.is_quitting())
        return;
    char message[2 * MPI_MAX_ERROR_STRING];
    if (error_name(code))
        snprintf(message, sizeof message, "%s (%s)", explanation, error_name(code));
    else
        snprintf(message, sizeof message, "%s (error code %d)", explanation, code);
    bool exists = owner && owner != &errhandler_file_default && owner->object.kind != OBJECT_NONE;
    if (whole_job)
        errhandler_hooks.fatal(message, code);
    else
        errhandler_hooks.abort(exists ? &owner->object : NULL, message, code);
}

/* Returns the code as the user's function has left it. */
static int run_handler(struct error_owner *owner, const char *explanation, int code)
{
    const struct errhandler *handler = handler_of(owner);
    if (handler == &errors_return)
        return code;
    if (!handler->function) {
        terminate_for_error(owner, handler == &errors_are_fatal, explanation, code);
        return code;
    }
    /* The function may free the object and the handler. */
    errhandler_invoker *invoke = handler->invoke;
    errhandler_function *function = handler->function;
    void *handle = handler->serves == OBJECT_SESSION ? (void *)MPI_SESSION_NULL : (void *)MPI_COMM_NULL;
    if (owner == &errhandler_file_default)
        handle = MPI_FILE_NULL;
    else if (owner->object.kind != OBJECT_NONE)
        handle = object_handle(&owner->object);
    struct global_lock_saved_state pause = global_lock_suspend();
    if (errhandler_invoke_hook)
        errhandler_invoke_hook(invoke, function, handle, &code);
    else
        invoke(function, handle, &code);
    global_lock_resume(pause);
    return code;
}

static const char *describe(int code)
{
    const char *text = error_text(code);
    return text && text[0] ? text : "an error of the application";
}

static THREAD_LOCAL bool in_status;

void errhandler_return_in_status(void)
{
    in_status = true;
}

int errhandler_raise(struct object *object, const char *function, int code)
{
    int result = in_status ? MPI_ERR_IN_STATUS : code;
    in_status = false;
    struct object *named = error_object_take();
    if (named)
        object = named;
    const char *detail = error_detail_take(code);
    char explanation[MPI_MAX_ERROR_STRING];
    snprintf(explanation, sizeof explanation, "%s: %s", function, detail[0] ? detail : describe(code));
    error_remember(code, detail[0] ? explanation : function);
    if (code == MPI_ERR_PROC_ABORTED && errhandler_hooks.on_proc_aborted)
        errhandler_hooks.on_proc_aborted(function);
    /* A constructor without a parent raises errors on the handler that it was given. */
    struct error_owner not_yet_created = {.object.kind = OBJECT_NONE, .handler = (struct errhandler *)object};
    struct error_owner *owner = default_owner();
    if (object && kind_name(object->kind))
        owner = (struct error_owner *)object;
    else if (object && object->kind == OBJECT_ERRHANDLER)
        owner = &not_yet_created;
    /* A user's handler may change the code, and the caller then gets that one. */
    int changed = run_handler(owner, explanation, code);
    return changed == code ? result : changed;
}

struct errhandler *errhandler_retain(struct errhandler *errhandler)
{
    if (errhandler && errhandler->function)
        errhandler->object.references++;
    return errhandler;
}

void errhandler_release(struct errhandler *errhandler)
{
    if (!errhandler || !errhandler->function || --errhandler->object.references)
        return;
    object_destroy(&errhandler->object);
    free(errhandler);
}

int errhandler_check_kind(const struct errhandler *errhandler, enum object_kind kind)
{
    if (errhandler->serves == OBJECT_NONE || errhandler->serves == kind)
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_ERRHANDLER, "errhandler was made for a %s, not for a %s",
                        kind_name(errhandler->serves), kind_name(kind));
}

int errhandler_create(enum object_kind kind, errhandler_function *function, struct errhandler **errhandler)
{
    if (!function)
        return error_detail(MPI_ERR_ARG, "the handler's function is NULL");
    struct errhandler *created = memory_allocate(sizeof *created);
    *created = (struct errhandler){.serves = kind, .function = function, .invoke = invoke_from_c};
    object_create(&created->object, OBJECT_ERRHANDLER);
    *errhandler = created;
    return MPI_SUCCESS;
}

static struct error_owner *owner_of(void *owner)
{
    return owner ? owner : &errhandler_file_default;
}

int errhandler_set(void *owner, struct errhandler *errhandler)
{
    struct error_owner *target = owner_of(owner);
    int error = errhandler_check_kind(errhandler, target->object.kind);
    if (error)
        return error;
    struct errhandler *former = target->handler;
    target->handler = errhandler_retain(errhandler);
    errhandler_release(former);
    return MPI_SUCCESS;
}

int errhandler_get(void *owner, struct errhandler **errhandler)
{
    *errhandler = errhandler_retain(handler_of(owner_of(owner)));
    return MPI_SUCCESS;
}

int errhandler_call(void *owner, int code)
{
    char explanation[MPI_MAX_ERROR_STRING];
    snprintf(explanation, sizeof explanation, "the program called the error handler of a %s: %s",
             kind_name(owner_of(owner)->object.kind), describe(code));
    run_handler(owner_of(owner), explanation, code);
    return MPI_SUCCESS;
}

int errhandler_free(struct errhandler *errhandler)
{
    errhandler_release(errhandler);
    return MPI_SUCCESS;
}
