#include "bindings/mpich/arrays.h"

#include "bindings/mpich/handles.h"

static void *allocate(struct temporaries *temporaries, MPI_Count count, size_t size)
{
    size_t words = count > 0 ? ((size_t)count * size + sizeof(void *) - 1) / sizeof(void *) : 0;
    if (likely(words <= array_length(temporaries->room) - temporaries->used)) {
        temporaries->used += words;
        return temporaries->room + temporaries->used - words;
    }
    return scratch_blocks_add(&temporaries->blocks, words * sizeof(void *));
}

void *handles_for_native(struct temporaries *temporaries, const int *handles, MPI_Count count)
{
    if (!handles)
        return NULL;
    void **native = allocate(temporaries, count, sizeof *native);
    for (MPI_Count i = 0; i < count; i++)
        native[i] = handle_for_native(handles[i]);
    return native;
}

void *handles_prepare(struct temporaries *temporaries, const int *handles, MPI_Count count)
{
    if (!handles)
        return NULL;
    void **native = allocate(temporaries, count, sizeof *native);
    for (MPI_Count i = 0; i < count; i++)
        native[i] = NULL;
    return native;
}

void handles_for_mpich(int *handles, const void *native, MPI_Count count)
{
    void *const *each = native;
    for (MPI_Count i = 0; each && i < count; i++)
        if (each[i])
            handles[i] = handle_for_mpich(each[i]);
}

int *numbers_for_native(struct temporaries *temporaries, const int *numbers, MPI_Count count,
                        number_converter *convert)
{
    if (!numbers)
        return NULL;
    int *native = allocate(temporaries, count, sizeof *native);
    for (MPI_Count i = 0; i < count; i++)
        native[i] = convert(numbers[i]);
    return native;
}

int *numbers_prepare(struct temporaries *temporaries, const int *numbers, MPI_Count count)
{
    if (!numbers)
        return NULL;
    int *native = allocate(temporaries, count, sizeof *native);
    for (MPI_Count i = 0; i < count; i++)
        native[i] = NOT_SET;
    return native;
}

void numbers_for_mpich(int *numbers, const int *native, MPI_Count count, number_converter *convert)
{
    for (MPI_Count i = 0; native && i < count; i++)
        if (native[i] != NOT_SET)
            numbers[i] = convert(native[i]);
}

MPI_Status *statuses_prepare(struct temporaries *temporaries, const struct mpich_status *statuses, int count)
{
    if (status_is_ignored(statuses))
        return MPI_STATUSES_IGNORE;
    MPI_Status *native = allocate(temporaries, count, sizeof *native);
    for (int i = 0; i < count; i++)
        status_prepare(statuses, &native[i]);
    return native;
}

void statuses_for_mpich(struct mpich_status *statuses, const MPI_Status *native, int count)
{
    for (int i = 0; native != MPI_STATUSES_IGNORE && i < count; i++)
        status_for_mpich(&statuses[i], &native[i]);
}

void requests_update(int *requests, const MPI_Request *native, int count)
{
    for (int i = 0; native && i < count; i++)
        if (native[i] == MPI_REQUEST_NULL)
            requests[i] = MPICH_REQUEST_NULL;
}

MPI_Count numbers_sum(const int *numbers, int count)
{
    MPI_Count sum = 0;
    for (int i = 0; numbers && i < count; i++) {
        if (numbers[i] < 0)
            return 0;
        sum += numbers[i];
    }
    return sum;
}
