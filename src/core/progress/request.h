/* A request: an operation that completes once, with or without an error. Each kind of operation embeds one
 * and supplies a class; the wait and test families know nothing else of it. After completion the operation
 * never touches its buffers again. Call with the global lock held. */
#pragma once

#include "core/progress/status_fields.h"
#include "core/runtime/object.h"

#include <mpi.h>

struct progress;
struct request;
struct wait_description;

/* Only release is required, and only of requests that a user gets. */
struct request_class {
    /* Frees the request, which is complete or inactive and which the user has given up. */
    void (*release)(struct request *request);
    /* MPI_Start, after request_restart. Having it makes the request persistent. */
    int (*start)(struct request *request);
    /* MPI_Cancel of an active request. Without it, cancelling is an error. */
    int (*cancel)(struct request *request);
    /* Called on the application's thread when a wait or test reports the request, before its fields are read;
     * it may run callbacks. Returns the error to report, explained with error_detail(). Without it, that is
     * `error`. */
    int (*collect)(struct request *request);
    /* Asked when a blocking wait has stalled. Returns an error, explained with error_detail(), if the request
     * can never complete because a peer is in MPI_Finalize; the waiter then calls abandon. */
    int (*diagnose)(struct request *request);
    /* Completes the request with this error, as soon as its buffers are safe. */
    void (*abandon)(struct request *request, int error);
    /* For wildcard receives: an error that a wait reports although the request stays active, or 0. */
    int (*interruption)(struct request *request);
    /* Adds one tree, which says what the incomplete request waits for. Required of any that can be
     * incomplete. */
    void (*describe)(struct request *request, struct wait_description *description);
};

struct request {
    struct object object;
    bool active; /* started, and not yet reported by a wait or test */
    bool complete;
    bool cancelled;
    bool orphaned;  /* freed by the user while under way: released on completion */
    bool diagnosed; /* abandoned as hopeless, and explained then */
    int error;
    int source, tag; /* for the status */
    MPI_Count bytes;
    const struct request_class *class;
    struct object *parent; /* whose error handler applies; the operation holds the reference. May be NULL */
    /* Optional, for operations built of others. It may free or restart the request, and must not wait. */
    void (*on_complete)(struct request *request);
};

/* Makes it active and incomplete, with an empty status. */
static inline void request_restart(struct request *request)
{
    request->active = true;
    request->complete = false;
    request->cancelled = false;
    request->diagnosed = false;
    request->error = MPI_SUCCESS;
    request->source = MPI_ANY_SOURCE;
    request->tag = MPI_ANY_TAG;
    request->bytes = 0;
}

/* A persistent request starts inactive, any other active. */
static inline void request_create(struct request *request, const struct request_class *class,
                                  struct object *parent)
{
    object_create(&request->object, OBJECT_REQUEST);
    request_restart(request);
    request->active = !class->start;
    request->orphaned = false;
    request->class = class;
    request->parent = parent;
    request->on_complete = NULL;
}

void request_complete(struct progress *progress, struct request *request, int error);

/* Blocks until the request completes, diagnosing a hopeless wait, and returns its collected error. Frees
 * nothing. */
int request_await(struct progress *progress, struct request *request);

/* Adds what the request waits for, unless it is complete. */
void request_describe(struct request *request, struct wait_description *description);

/* The error of a complete request, explained. */
static inline int request_collect(struct request *request)
{
    return request->class->collect && !request->diagnosed ? request->class->collect(request) : request->error;
}

/* Gives up an incomplete request if it is hopeless, and says whether it did. */
bool request_abandon_if_hopeless(struct request *request);

/* Fills all but MPI_ERROR. The status may be MPI_STATUS_IGNORE. */
void request_fill_status(const struct request *request, MPI_Status *status);
