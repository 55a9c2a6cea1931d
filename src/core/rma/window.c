#include "core/rma/window.h"

#include "core/rma/packet_target.h"
#include "core/runtime/error_detail.h"

#include <stdio.h>

struct window *window_table, *window_last_found;

enum { BASE, SIZE, DISP_UNIT, CREATE_FLAVOR, MODEL };

static struct attribute_value *find_predefined(struct object *object, int key)
{
    static const int keys[WINDOW_PREDEFINED_ATTRIBUTES] = {[BASE] = MPI_WIN_BASE,
                                                           [SIZE] = MPI_WIN_SIZE,
                                                           [DISP_UNIT] = MPI_WIN_DISP_UNIT,
                                                           [CREATE_FLAVOR] = MPI_WIN_CREATE_FLAVOR,
                                                           [MODEL] = MPI_WIN_MODEL};
    for (size_t i = 0; i < array_length(keys); i++)
        if (keys[i] == key)
            return &((struct window *)object)->predefined[i];
    return NULL;
}

void window_register_attributes(void)
{
    attribute_register_holder(
        OBJECT_WINDOW, (struct attribute_holder){offsetof(struct window, attributes), find_predefined});
}

void window_set_attributes_and_hints(struct window *window, struct info *info)
{
    static const char *const hints[][2] = {{"no_locks", "false"},
                                           {"accumulate_ordering", "rar,raw,war,waw"},
                                           {"accumulate_ops", "same_op_no_op"},
                                           {"same_size", "false"},
                                           {"same_disp_unit", "false"},
                                           {"mpi_accumulate_granularity", "0"},
                                           {"alloc_shared_noncontig", "false"}};
    const struct window_part *own = &window->own;
    window->predefined[BASE] = (struct attribute_value){ATTRIBUTE_POINTER, .pointer = own->base};
    window->predefined[SIZE] = (struct attribute_value){ATTRIBUTE_ADDRESS, .address = own->size};
    window->predefined[DISP_UNIT] = (struct attribute_value){ATTRIBUTE_INTEGER, .integer = (int)own->unit};
    window->predefined[CREATE_FLAVOR] =
        (struct attribute_value){ATTRIBUTE_INTEGER, .integer = window->flavor};
    window->predefined[MODEL] = (struct attribute_value){ATTRIBUTE_INTEGER, .integer = MPI_WIN_UNIFIED};
    window->hints = info_new();
    for (size_t i = 0; i < array_length(hints); i++)
        info_put(window->hints, hints[i][0], hints[i][1]);
    window_set_info(window, info);
    info_put(window->hints, "mpi_memory_alloc_kinds", "mpi,system");
}

int window_set_info(struct window *window, struct info *info)
{
    info_update(window->hints, info);
    return MPI_SUCCESS;
}

int window_get_name(struct window *window, char *name, int *length)
{
    if (window)
        return comm_get_name(window->comm, name, length);
    *length = snprintf(name, MPI_MAX_OBJECT_NAME, "MPI_WIN_NULL");
    return MPI_SUCCESS;
}

int window_get_info(struct window *window, struct info **info)
{
    *info = info_copy(window->hints);
    return MPI_SUCCESS;
}

int window_query(struct window *window, int rank, MPI_Aint *size, MPI_Aint *unit, void *address)
{
    if (window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return error_detail(MPI_ERR_RMA_FLAVOR, "win is a dynamic window");
    if (rank == MPI_PROC_NULL)
        rank = window->first_with_memory;
    if (rank < 0 || rank >= window->comm->size)
        return error_detail(MPI_ERR_RANK, "rank is %d, but the window has %d ranks", rank,
                            window->comm->size);
    const struct window_part *part = window_part(window, rank);
    *size = part->base ? part->size : 0;
    *unit = part->unit;
    memcpy(address, &part->base, sizeof part->base);
    return MPI_SUCCESS;
}

int window_attach(struct window *window, void *base, MPI_Aint size)
{
    if (window->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return error_detail(MPI_ERR_RMA_FLAVOR, "win is not a dynamic window");
    if (size < 0)
        return error_detail(MPI_ERR_SIZE, "size is %lld, but must not be negative", (long long)size);
    if ((uintptr_t)size > UINTPTR_MAX - (uintptr_t)base)
        return error_detail(MPI_ERR_SIZE, "size is %lld, which reaches beyond the last address",
                            (long long)size);
    attached_memory_add(&window->attachments, (uintptr_t)base, (uintptr_t)base + (uintptr_t)size);
    return MPI_SUCCESS;
}

int window_detach(struct window *window, const void *base)
{
    uintptr_t end = 0;
    if (!attached_memory_remove(&window->attachments, (uintptr_t)base, &end))
        return error_detail(window->flavor == MPI_WIN_FLAVOR_DYNAMIC ? MPI_ERR_RMA_ATTACH
                                                                     : MPI_ERR_RMA_FLAVOR,
                            "base is %p, which is not attached", base);
    /* The range of a long operation is checked only as it begins. */
    target_wait_for_operations(window, (uintptr_t)base, end);
    return MPI_SUCCESS;
}
