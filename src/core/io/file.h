/* An open file: opening and closing it, and what else concerns it as a whole. Errors are explained. Call with
 * the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/io/file_hints.h"

#include <pthread.h>

struct file_view {
    MPI_Offset displacement;
    struct datatype *etype, *filetype;
    struct datatype *layout;              /* the filetype as it lies in the file */
    const struct datarep *representation; /* NULL for native */
    MPI_Count etype_bytes;                /* in the file */
};

/* What keeps accesses apart in atomic mode. */
enum file_locks { FILE_LOCKS_UNKNOWN, FILE_LOCKS_OF_FILE_SYSTEM, FILE_LOCKS_OF_WINDOW };

struct file {
    union {
        struct object object;
        struct error_owner errors;
    };
    struct comm *comm;
    int descriptor, mode;
    char *path;
    bool is_on_nfs;
    bool is_local; /* as mapped_write_suits says */
    bool is_atomic;
    enum file_locks locks;
    pthread_mutex_t window_lock_turn;    /* of atomic_mode.c */
    pthread_mutex_t shared_pointer_turn; /* of file_pointer.c */
    struct file_view view;
    bool any_view_has_holes;       /* of all members, when the view was set */
    bool any_asks_for_aggregation; /* of nonblocking writes, by its hints then */
    bool has_moved_shared_pointer; /* this rank, since then */
    MPI_Offset position;           /* in etypes */
    struct window *counter;        /* the shared pointer, at rank 0 */
    int split_flags;               /* of the split collective that is under way, or 0 */
    MPI_Count split_bytes;
    struct file_hints hints;
    struct background_access *requests; /* of background_access.c: those that the user has not given up */
    int accesses_under_way;             /* of those */
    int collectives_under_way;          /* of background_collective.c */
    int unreported_number;              /* 0, or the errno value of one that failed and was freed */
};

int file_open(struct comm *comm, const char *name, int mode, struct info *info, struct file **result);
int file_close(struct file *file);
int file_delete(const char *name);
int file_resize(struct file *file, MPI_Offset size, bool only_grow);
int file_get_size(struct file *file, MPI_Offset *size);
int file_get_mode(struct file *file, int *mode);
int file_set_info(struct file *file, struct info *info);
int file_get_info(struct file *file, struct info **info);
int file_set_atomicity(struct file *file, int flag);
int file_get_atomicity(struct file *file, int *flag);
int file_sync(struct file *file);

static inline struct comm *file_comm(struct file *file)
{
    return file->comm;
}

/* Locks one of the file's mutexes, outside the global lock. A lock of the file's window belongs to the
 * process, so its threads take turns. */
void file_await_turn(pthread_mutex_t *turn);

/* The error class of an errno value. */
int file_error_class(int number);
/* The explained error for an errno value. */
int file_explain(int number, const char *path);
/* The same for a call that was to make the file this long. */
int file_explain_growth(int number, const char *path, MPI_Offset size);
/* Collective. Gives every member an error if any has one. */
int file_share_error(struct file *file, int error);
/* The same, and each bit of `*flags` that any member has set ends up set at all. */
int file_share_error_and_flags(struct file *file, int error, int *flags);
