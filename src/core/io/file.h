/* An open file, as the files of this folder see it. */
#pragma once

#include "core/io/io.h"

struct representation {
    char name[MPI_MAX_DATAREP_STRING];
    void (*read)(void), (*write)(void);
    MPI_Datarep_extent_function *extent; /* NULL for the predefined ones */
    void *state;
    bool wide, is_external32;
    struct representation *next;
};

struct view {
    MPI_Offset displacement;
    struct datatype *etype, *filetype;
    struct datatype *layout;                     /* the filetype as it lies in the file */
    const struct representation *representation; /* NULL for native */
    MPI_Count etype_bytes;                       /* in the file */
};

struct file {
    union {
        struct object object;
        struct error_owner errors;
    };
    struct comm *comm;
    int descriptor, mode;
    char *path;
    bool is_atomic;
    struct view view;
    MPI_Offset position;    /* in etypes */
    struct window *counter; /* the shared pointer, at rank 0 */
    int split_manner;       /* of the split collective that is under way, or 0 */
    MPI_Count split_bytes;
    struct info *hints;
};

/* The explained error for an errno value. */
int file_explain(int number, const char *path);
/* The same for a call that was to make the file this long. */
int file_explain_growth(int number, const char *path, MPI_Offset size);
/* Collective. Gives every member an error if any has one. */
int file_share_error(struct file *file, int error);

/* view.c. Positions count the bytes that the view shows. */
struct extent {
    MPI_Offset offset, length;
};
/* An explained error unless the `length` bytes from etype `offset` on have places that MPI_Offset can count.
 * The functions below need that of their ranges. */
int view_check_range(const struct view *view, MPI_Offset offset, MPI_Offset length);
/* Finds the extents of the file that hold the bytes from `position` on, at most `length` of them and as far
 * as there is room. Returns how many. */
size_t view_list_extents(const struct view *view, MPI_Offset position, MPI_Offset length,
                         struct extent *extents, size_t room);
MPI_Offset view_locate(const struct view *view, MPI_Offset position);

/* representation.c. NULL if the name is that of the native representation, or of none. */
const struct representation *representation_find(const char *name);
bool representation_is_native(const char *name);
/* How many bytes of the file stand for the first `bytes` of a buffer's packed form. */
int view_measure(const struct view *view, const struct datatype *datatype, MPI_Count bytes,
                 MPI_Count *measure);
/* Between a buffer, of which `bytes` of the packed form count, and its form in the file. */
int view_convert(const struct view *view, bool writes, struct buffer buffer, MPI_Count bytes,
                 void *converted);

/* layout.c. Gives a reference to a datatype that has the bytes which this one has in the file. */
int layout_in_file(const struct view *view, struct datatype *datatype, struct datatype **layout);

/* pointer.c. Adds to the shared pointer, or sets it, and gives its former value. */
int pointer_change_shared(struct file *file, MPI_Offset value, bool adds, MPI_Offset *former);

/* independent.c and collective.c move bytes that are contiguous in memory. */
int independent_write_extent(const struct file *file, struct extent extent, const char *bytes);
int independent_write(const struct file *file, MPI_Offset position, const char *bytes, MPI_Offset length);
/* `*length` becomes what there was before the end of the file. */
int independent_read(const struct file *file, MPI_Offset position, char *bytes, MPI_Offset *length);
int collective_write(struct file *file, MPI_Offset position, const char *bytes, MPI_Offset length);
