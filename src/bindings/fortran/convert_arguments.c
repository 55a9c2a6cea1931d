#include "bindings/fortran/convert_arguments.h"

#include <stdlib.h>
#include <string.h>

void *scratch_allocate(struct call_scratch *scratch, MPI_Count count, size_t size)
{
    return scratch_blocks_add(&scratch->blocks, count > 0 ? (size_t)count * size : 0);
}

void *handles_for_c(struct call_scratch *scratch, const int *integers, MPI_Count count)
{
    any_handle *handles = scratch_allocate(scratch, count, sizeof *handles);
    for (MPI_Count i = 0; i < count; i++)
        handles[i] = handle_for_c(integers[i]);
    return handles;
}

void handles_for_fortran(int *integers, const void *handles, MPI_Count count)
{
    const any_handle *each = handles;
    for (MPI_Count i = 0; i < count; i++)
        if (each[i])
            integers[i] = handle_for_fortran(each[i]);
}

MPI_Aint *addresses_for_c(struct call_scratch *scratch, const int *integers, int count)
{
    MPI_Aint *addresses = scratch_allocate(scratch, count, sizeof *addresses);
    for (int i = 0; i < count; i++)
        addresses[i] = integers[i];
    return addresses;
}

void indices_for_fortran(int *indices, int count)
{
    for (int i = 0; i < count; i++)
        if (indices[i] >= 0) /* not MPI_UNDEFINED */
            indices[i]++;
}

char *string_for_c(struct call_scratch *scratch, const char *text, size_t length, bool trims_front)
{
    while (length && text[length - 1] == ' ')
        length--;
    for (; trims_front && length && *text == ' '; length--)
        text++;
    return memcpy(scratch_allocate(scratch, (MPI_Count)length + 1, 1), text, length);
}

void string_for_fortran(char *text, size_t length, const char *string)
{
    size_t used = strnlen(string, length);
    memset(mempcpy(text, string, used), ' ', length - used);
}

char **strings_for_c(struct call_scratch *scratch, const char *texts, size_t length, int count, int step)
{
    size_t stride = length * (size_t)step;
    if (abi_is_argv_null(texts))
        return MPI_ARGV_NULL;
    if (count < 0)
        for (count = 0; *string_for_c(scratch, texts + count * stride, length, true);)
            count++;
    char **strings = scratch_allocate(scratch, count + 1, sizeof *strings);
    for (int i = 0; i < count; i++)
        strings[i] = string_for_c(scratch, texts + i * stride, length, true);
    return strings;
}

char ***argvs_for_c(struct call_scratch *scratch, const char *texts, size_t length, int count)
{
    if (abi_is_argvs_null(texts))
        return MPI_ARGVS_NULL;
    char ***lists = scratch_allocate(scratch, count, sizeof *lists);
    for (int i = 0; i < count; i++)
        lists[i] = strings_for_c(scratch, texts + i * length, length, -1, count);
    return lists;
}
