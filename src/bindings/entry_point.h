/* What the generated entry points are made of: the steps before and after the call, for each way of locking
 * (README.md has the flags), and conversions of results. */
#pragma once

#include "base/mpi_function_list.h"
#include "bindings/call_coverage.h"
#include "bindings/check_arguments.h"
#include "core/runtime/count_array.h"
#include "core/runtime/global_lock.h"

#include <limits.h>

_Static_assert(sizeof(MPI_Aint) == sizeof(MPI_Count), "addresses and counts share arrays and pointers");

#define EXPORTED __attribute__((visibility("default")))

/* The MPI_ name is weak, so that a profiling library can replace it and call the PMPI_ one. The translation
 * of MPICH's ABI replaces both, and calls the third. */
#define PROFILED(name)                                                                \
    extern __typeof__(P##name) name EXPORTED __attribute__((weak, alias("P" #name))); \
    extern __typeof__(P##name) MPIX_Private_##name EXPORTED __attribute__((alias("P" #name)))

/* Leaves the entry point's block with the error, if there is one. */
#define REQUIRE(check)            \
    if (unlikely(code = (check))) \
    break

/* Hands the error to the handler of the object given to error_object_set, else to that of the target. */
COLD int entry_raise(enum call call, struct object *target, int code);
COLD int entry_missing(void);

static ALWAYS_INLINE void entry_trace(enum call call)
{
    call_record_mark(call);
    trace_call(call, CALL_BEFORE);
}

static ALWAYS_INLINE void entry_begin_locked(enum call call, const char *name)
{
    entry_trace(call);
    global_lock_acquire(name);
}

static inline void entry_begin_concurrent(enum call call, const char *name)
{
    entry_trace(call);
    global_lock_acquire_from_any_thread(name);
}

static inline void entry_begin_unlocked(enum call call)
{
    entry_trace(call);
    global_lock_park_if_stopped();
}

static inline void entry_begin_terminating(enum call call)
{
    entry_trace(call);
}

static inline int entry_end_unlocked(enum call call, struct object *target, int code)
{
    if (unlikely(code))
        code = entry_raise(call, target, code);
    trace_call(call, CALL_AFTER);
    return code;
}

static ALWAYS_INLINE int entry_end_locked(enum call call, struct object *target, int code)
{
    if (unlikely(code))
        code = entry_raise(call, target, code);
    global_lock_release();
    trace_call(call, CALL_AFTER);
    return code;
}

/* Holds the handler for errors about files that are not open. */
static inline struct object *entry_null_file(void)
{
    return object_predefined[(uintptr_t)MPI_FILE_NULL];
}

static inline void *entry_handle(const void *object, void *null_handle)
{
    return object ? object_handle(object) : null_handle;
}

/* For the forms of a function whose result is an int. */
static inline int entry_narrow(MPI_Count count)
{
    return count > INT_MAX || count < INT_MIN ? MPI_UNDEFINED : (int)count;
}
