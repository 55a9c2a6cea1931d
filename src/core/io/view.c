/* Views, and the representations of data in a file. Where values have another size there than in memory, the
 * filetype's displacements are scaled with them. */
#include "base/memory.h"
#include "core/io/file.h"
#include "core/runtime/gate.h"
#include "core/runtime/problem.h"

#include <stdio.h>

static struct representation external32 = {.name = "external32", .is_external32 = true};
static struct representation *representations = &external32;

static bool is_native(const char *name)
{
    return strcasecmp(name, "native") == 0 || strcasecmp(name, "internal") == 0;
}

static const struct representation *find_representation(const char *name)
{
    const struct representation *representation = representations;
    while (representation && strcasecmp(representation->name, name) != 0)
        representation = representation->next;
    return representation;
}

int representation_register(const char *name, void (*read)(void), void (*write)(void),
                            MPI_Datarep_extent_function *extent, void *state, bool wide)
{
    struct representation representation = {"", read, write, extent, state, wide, false, representations};
    if (!name[0] || strlen(name) >= sizeof representation.name)
        return problem(MPI_ERR_ARG, "datarep must have 1 to %d characters", MPI_MAX_DATAREP_STRING - 1);
    if (is_native(name) || find_representation(name))
        return problem(MPI_ERR_DUP_DATAREP, "datarep is '%s', which is defined already", name);
    snprintf(representation.name, sizeof representation.name, "%s", name);
    representations = memory_copy(&representation, sizeof representation);
    return MPI_SUCCESS;
}

int view_measure(const struct view *view, const struct datatype *datatype, MPI_Count bytes,
                 MPI_Count *measure)
{
    const struct representation *representation = view->representation;
    MPI_Aint each = 0;
    *measure = representation && representation->is_external32 && bytes
                   ? datatype_external_bytes(datatype, bytes)
                   : bytes;
    if (!representation || !representation->extent || !bytes)
        return MPI_SUCCESS;
    if (!datatype->basic)
        return problem(MPI_ERR_CONVERSION,
                       "a user's representation needs datatypes made of one predefined datatype");
    if (representation->extent(object_handle(&datatype->basic->object), &each, representation->state) !=
            MPI_SUCCESS ||
        each <= 0)
        return problem(MPI_ERR_CONVERSION, "the extent function of '%s' has failed", representation->name);
    *measure = bytes / datatype->basic->size * each;
    return MPI_SUCCESS;
}

int view_convert(const struct view *view, bool writes, struct buffer buffer, MPI_Count bytes, void *converted)
{
    const struct representation *representation = view->representation;
    void (*convert)(void) = !representation ? NULL : writes ? representation->write : representation->read;
    MPI_Datatype handle = object_handle(&buffer.datatype->object);
    int error = MPI_SUCCESS;
    if (!bytes)
        return MPI_SUCCESS;
    if (convert) {
        MPI_Count count = bytes / buffer.datatype->basic->size;
        struct gate_pause pause = gate_suspend();
        error = representation->wide
                    ? ((MPI_Datarep_conversion_function_c *)convert)(buffer.address, handle, count, converted,
                                                                     0, representation->state)
                    : ((MPI_Datarep_conversion_function *)convert)(buffer.address, handle, (int)count,
                                                                   converted, 0, representation->state);
        gate_resume(pause);
    } else if (representation && representation->is_external32) {
        if (writes)
            datatype_pack_external32(buffer.datatype, buffer.address, 0, converted, bytes);
        else
            datatype_unpack_external32(buffer.datatype, buffer.address, 0, converted, bytes);
    } else if (writes) {
        datatype_pack(buffer.datatype, buffer.address, 0, converted, (size_t)bytes);
    } else {
        datatype_unpack(buffer.datatype, buffer.address, 0, converted, (size_t)bytes);
    }
    return error
               ? problem(MPI_ERR_CONVERSION, "a conversion function of '%s' has failed", representation->name)
               : MPI_SUCCESS;
}

struct listing {
    const struct view *view;
    struct extent *extents;
    size_t count, room;
};

static MPI_Offset scale(MPI_Offset value, MPI_Count to, MPI_Count from)
{
    return to == from ? value : value * to / from;
}

static bool add_extent(void *context, MPI_Count displacement, MPI_Count length)
{
    struct listing *listing = context;
    const struct view *view = listing->view;
    struct extent extent = {view->displacement + scale(displacement, view->etype_bytes, view->etype->size),
                            scale(length, view->etype_bytes, view->etype->size)};
    struct extent *last = listing->count ? &listing->extents[listing->count - 1] : NULL;
    if (last && last->offset + last->length == extent.offset)
        last->length += extent.length;
    else if (listing->count < listing->room)
        // NOLINTNEXTLINE(*NullDereference): there is room, so there is an array
        listing->extents[listing->count++] = extent;
    else
        return false;
    return true;
}

size_t view_list_extents(const struct view *view, MPI_Offset position, MPI_Offset length,
                         struct extent *extents, size_t room)
{
    struct listing listing = {view, extents, 0, room};
    if (view->filetype->dense) {
        extents[0] =
            (struct extent){view->displacement + view->filetype->true_lower_bound + position, length};
        return 1;
    }
    datatype_visit_runs(view->filetype, scale(position, view->etype->size, view->etype_bytes),
                        scale(length, view->etype->size, view->etype_bytes), add_extent, &listing);
    return listing.count;
}

MPI_Offset view_locate(const struct view *view, MPI_Offset position)
{
    struct extent extent = {view->displacement, 0};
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

static int check_view(const struct file *file, const struct view *view, const char *representation)
{
    if (view->displacement < 0 &&
        !(view->displacement == MPI_DISPLACEMENT_CURRENT && file->mode & MPI_MODE_SEQUENTIAL))
        return problem(MPI_ERR_ARG, "disp is %lld, but must not be negative", (long long)view->displacement);
    if (!view->representation && !is_native(representation))
        return problem(MPI_ERR_UNSUPPORTED_DATAREP, "datarep is '%.100s', which is not registered",
                       representation);
    if (view->etype->size ? view->filetype->size % view->etype->size : view->filetype->size)
        return problem(MPI_ERR_TYPE, "filetype does not consist of etypes");
    if (view->filetype->size &&
        !datatype_visit_runs(view->filetype, 0, view->filetype->size, is_ascending, &(MPI_Count){0}))
        return problem(MPI_ERR_TYPE, "the displacements of filetype are negative or go backwards");
    return MPI_SUCCESS;
}

int view_set(struct file *file, MPI_Offset displacement, struct datatype *etype, struct datatype *filetype,
             const char *representation, struct info *info)
{
    struct view view = {displacement, etype, filetype, find_representation(representation), 0};
    MPI_Offset shared = 0;
    int error = check_view(file, &view, representation);
    if (!error)
        error = view_measure(&view, etype, etype->size, &view.etype_bytes);
    error = file_share_error(file, error);
    if (!error && displacement == MPI_DISPLACEMENT_CURRENT) {
        error = file_share_error(file, pointer_get(file, &shared, true));
        view.displacement = view_locate(&file->view, shared * file->view.etype_bytes);
    }
    if (!error)
        error = file_share_error(file, file->comm->rank ? MPI_SUCCESS
                                                        : pointer_change_shared(file, 0, false, &shared));
    if (error)
        return error;
    view.etype_bytes += !view.etype_bytes;
    datatype_retain(etype);
    datatype_retain(filetype);
    datatype_release(file->view.etype);
    datatype_release(file->view.filetype);
    file->view = view;
    file->position = 0;
    return file_set_info(file, info);
}

int view_get(struct file *file, MPI_Offset *displacement, struct datatype **etype, struct datatype **filetype,
             char *representation)
{
    *displacement = file->view.displacement;
    datatype_retain_for_user(*etype = file->view.etype);
    datatype_retain_for_user(*filetype = file->view.filetype);
    snprintf(representation, MPI_MAX_DATAREP_STRING, "%s",
             file->view.representation ? file->view.representation->name : "native");
    return MPI_SUCCESS;
}

int view_get_extent(struct file *file, struct datatype *datatype, MPI_Count *extent)
{
    MPI_Count size = 0;
    int error = view_measure(&file->view, datatype, datatype->size, &size);
    *extent = datatype->size ? scale(datatype->extent, size, datatype->size) : datatype->extent;
    return error;
}

int view_get_byte_offset(struct file *file, MPI_Offset offset, MPI_Offset *byte)
{
    if (offset < 0)
        return problem(MPI_ERR_ARG, "offset is %lld, but must not be negative", (long long)offset);
    *byte = view_locate(&file->view, offset * file->view.etype_bytes);
    return MPI_SUCCESS;
}
