/* Views: which bytes of a file a process sees, and where they lie. A position counts the bytes that the view
 * shows. Call with the global lock held. */
#pragma once

#include "core/io/file.h"

int view_set(struct file *file, MPI_Offset displacement, struct datatype *etype, struct datatype *filetype,
             const char *representation, struct info *info);
/* For the API table: that call at a rank that has an invalid argument. Every rank gets the error. */
int view_skip_set(struct file *file, int error);
int view_get(struct file *file, MPI_Offset *displacement, struct datatype **etype, struct datatype **filetype,
             char *representation);
int view_get_extent(struct file *file, struct datatype *datatype, MPI_Count *extent);
int view_get_byte_offset(struct file *file, MPI_Offset offset, MPI_Offset *byte);

struct file_extent {
    MPI_Offset offset, length;
};
/* An explained error unless the `length` bytes from etype `offset` on have places that MPI_Offset can count.
 * The functions below need that of their ranges. */
int view_check_range(const struct file_view *view, MPI_Offset offset, MPI_Offset length);
/* Finds the extents of the file that hold the bytes from `position` on, at most `length` of them and as far
 * as there is room. Returns how many. */
size_t view_list_extents(const struct file_view *view, MPI_Offset position, MPI_Offset length,
                         struct file_extent *extents, size_t room);
MPI_Offset view_locate(const struct file_view *view, MPI_Offset position);
