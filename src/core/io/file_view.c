#include "core/io/file_view.h"

#include "core/datatype/contiguous_runs.h"
#include "core/io/datarep.h"
#include "core/io/datarep_layout.h"
#include "core/io/file_pointer.h"
#include "core/runtime/error_detail.h"

#include <stdio.h>

/* What the members tell each other when they set their views. */
enum { HAS_HOLES = 1, ASKS_FOR_AGGREGATION = 2, HAS_MOVED_SHARED_POINTER = 4 };

struct extent_list {
    const struct file_view *view;
    struct file_extent *extents;
    size_t count, room;
};

int view_check_range(const struct file_view *view, MPI_Offset offset, MPI_Offset length)
{
    const struct datatype *layout = view->layout;
    MPI_Offset position = 0, end = 0, last_start = 0, bound = 0;
    bool overflows = __builtin_mul_overflow(offset, view->etype_bytes, &position) ||
                     __builtin_add_overflow(position, length, &end);
    /* The end of the last copy of the filetype that the range touches. */
    if (!overflows && layout->size && end)
        overflows =
            __builtin_mul_overflow((end - 1) / layout->size, layout->extent, &last_start) ||
            __builtin_add_overflow(last_start, layout->true_lower_bound + layout->true_extent, &bound) ||
            __builtin_add_overflow(bound, view->displacement, &bound);
    if (overflows)
        return error_detail(MPI_ERR_ARG,
                            "%lld bytes at offset %lld of the view lie beyond the greatest MPI_Offset",
                            (long long)length, (long long)offset);
    return MPI_SUCCESS;
}

static bool add_extent(void *context, MPI_Count displacement, MPI_Count length)
{
    struct extent_list *listing = context;
    struct file_extent extent = {listing->view->displacement + displacement, length};
    struct file_extent *last = listing->count ? &listing->extents[listing->count - 1] : NULL;
    if (last && last->offset + last->length == extent.offset)
        last->length += extent.length;
    else if (listing->count < listing->room)
        // NOLINTNEXTLINE(*NullDereference): there is room, so there is an array
        listing->extents[listing->count++] = extent;
    else
        return false;
    return true;
}

size_t view_list_extents(const struct file_view *view, MPI_Offset position, MPI_Offset length,
                         struct file_extent *extents, size_t room)
{
    struct extent_list listing = {.view = view, .extents = extents, .room = room};
    if (view->layout->dense) {
        extents[0] =
            (struct file_extent){view->displacement + view->layout->true_lower_bound + position, length};
        return 1;
    }
    datatype_visit_runs(view->layout, position, length, add_extent, &listing);
    return listing.count;
}

MPI_Offset view_locate(const struct file_view *view, MPI_Offset position)
{
    struct file_extent extent = {view->displacement, 0};
    if (view->filetype->size)
        view_list_extents(view, position, view->etype_bytes, &extent, 1);
    return extent.offset;
}

static bool is_ascending(void *context, MPI_Count displacement, UNUSED MPI_Count length)
{
    MPI_Count *latest = context;
    bool ascends = displacement >= *latest;
    *latest = displacement;
    return ascends;
}

static int check_view(const struct file *file, const struct file_view *view, const char *representation)
{
    if (view->displacement < 0 &&
        !(view->displacement == MPI_DISPLACEMENT_CURRENT && file->mode & MPI_MODE_SEQUENTIAL))
        return error_detail(MPI_ERR_ARG, "disp is %lld, but must not be negative",
                            (long long)view->displacement);
    if (!view->representation && !datarep_is_native(representation))
        return error_detail(MPI_ERR_UNSUPPORTED_DATAREP, "datarep is '%.100s', which is not registered",
                            representation);
    if (view->etype->size ? view->filetype->size % view->etype->size : view->filetype->size)
        return error_detail(MPI_ERR_TYPE, "filetype does not consist of etypes");
    return MPI_SUCCESS;
}

/* Sets what the view derives from its datatypes. The caller releases the layout, if there is one. */
static int lay_out(struct file_view *view)
{
    struct datatype *layout = NULL;
    int error = datarep_file_bytes(view, view->etype, view->etype->size, &view->etype_bytes);
    if (!error)
        error = datarep_layout(view, view->filetype, &layout);
    if (error)
        return error;
    view->layout = layout;
    if (!view->etype_bytes)
        view->etype_bytes = 1; /* an empty etype is allowed, and this is a divisor */
    if (layout->size && !datatype_visit_runs(layout, 0, layout->size, is_ascending, &(MPI_Count){0}))
        return error_detail(MPI_ERR_TYPE, "the displacements of filetype are negative or go backwards");
    return MPI_SUCCESS;
}

static int locate_shared_pointer(struct file *file, MPI_Offset *byte)
{
    MPI_Offset shared = 0;
    int error = file_pointer_get(file, &shared, true);
    return error ? error : view_get_byte_offset(file, shared, byte);
}

int view_skip_set(struct file *file, int error)
{
    return file_share_error_and_flags(file, error, &(int){0});
}

int view_set(struct file *file, MPI_Offset displacement, struct datatype *etype, struct datatype *filetype,
             const char *representation, struct info *info)
{
    struct file_view view = {.displacement = displacement,
                             .etype = etype,
                             .filetype = filetype,
                             .representation = datarep_find(representation)};
    MPI_Offset former = 0;
    int error = check_view(file, &view, representation);
    if (!error)
        error = lay_out(&view);
    struct file_hints hints = file->hints;
    file_hints_update(&hints, info);
    int flags = (error || view.layout->dense ? 0 : HAS_HOLES) |
                (hints.nonblocking_aggregation ? ASKS_FOR_AGGREGATION : 0) |
                (file->has_moved_shared_pointer ? HAS_MOVED_SHARED_POINTER : 0);
    error = file_share_error_and_flags(file, error, &flags);
    if (!error && displacement == MPI_DISPLACEMENT_CURRENT)
        error = file_share_error(file, locate_shared_pointer(file, &view.displacement));
    if (!error && flags & HAS_MOVED_SHARED_POINTER)
        error = file_share_error(
            file, file->comm->rank ? MPI_SUCCESS : file_pointer_change_shared(file, 0, false, &former));
    if (error) {
        if (view.layout)
            datatype_release(view.layout);
        return error;
    }
    datatype_retain(etype);
    datatype_retain(filetype);
    datatype_release(file->view.etype);
    datatype_release(file->view.filetype);
    datatype_release(file->view.layout);
    file->view = view;
    file->any_view_has_holes = flags & HAS_HOLES;
    file->any_asks_for_aggregation = flags & ASKS_FOR_AGGREGATION;
    file->has_moved_shared_pointer = false;
    file->position = 0;
    return file_set_info(file, info);
}

int view_get(struct file *file, MPI_Offset *displacement, struct datatype **etype, struct datatype **filetype,
             char *representation)
{
    *displacement = file->view.displacement;
    *etype = file->view.etype;
    *filetype = file->view.filetype;
    datatype_retain_for_user(*etype);
    datatype_retain_for_user(*filetype);
    snprintf(representation, MPI_MAX_DATAREP_STRING, "%s",
             file->view.representation ? file->view.representation->name : "native");
    return MPI_SUCCESS;
}

int view_get_extent(struct file *file, struct datatype *datatype, MPI_Count *extent)
{
    struct datatype *layout;
    int error = datarep_layout(&file->view, datatype, &layout);
    if (error)
        return error;
    *extent = layout->extent;
    datatype_release(layout);
    return MPI_SUCCESS;
}

int view_get_byte_offset(struct file *file, MPI_Offset offset, MPI_Offset *byte)
{
    if (offset < 0)
        return error_detail(MPI_ERR_ARG, "offset is %lld, but must not be negative", (long long)offset);
    int error = view_check_range(&file->view, offset, file->view.etype_bytes);
    if (!error)
        *byte = view_locate(&file->view, offset * file->view.etype_bytes);
    return error;
}
