/* What the ABI lets a program ask and say about its own sizes and those of Fortran. The Fortran types are
 * those of gfortran's defaults, and cannot be set to anything else. */
#include "bindings/language.h"

#include "core/runtime/problem.h"

#include <stdio.h>
#include <string.h>

int abi_get_info(struct info **info)
{
    *info = info_new();
    info_put_integer(*info, "mpi_aint_size", sizeof(MPI_Aint));
    info_put_integer(*info, "mpi_count_size", sizeof(MPI_Count));
    info_put_integer(*info, "mpi_offset_size", sizeof(MPI_Offset));
    return MPI_SUCCESS;
}

int abi_get_fortran_info(struct info **info)
{
    static const char *const sizes[][2] = {{"mpi_logical_size", "4"},
                                           {"mpi_integer_size", "4"},
                                           {"mpi_real_size", "4"},
                                           {"mpi_double_precision_size", "8"}};
    static const char *const types[] = {"logical1", "logical2",  "logical4",  "logical8",      "logical16",
                                        "integer1", "integer2",  "integer4",  "integer8",      "integer16",
                                        "real2",    "real4",     "real8",     "real16",        "complex4",
                                        "complex8", "complex16", "complex32", "double_complex"};
    *info = info_new();
    for (size_t i = 0; i < array_length(sizes); i++)
        info_put(*info, sizes[i][0], sizes[i][1]);
    for (size_t i = 0; i < array_length(types); i++) {
        char key[48];
        snprintf(key, sizeof key, "mpi_%s_supported", types[i]);
        info_put(*info, key,
                 strcmp(types[i], "real2") == 0 || strcmp(types[i], "complex4") == 0 ? "false" : "true");
    }
    return MPI_SUCCESS;
}

int abi_get_fortran_booleans(int size, void *true_value, void *false_value, int *is_set)
{
    if (size < 1 || size > 16 || (size & (size - 1)))
        return problem(MPI_ERR_ARG, "logical_size is %d, which is the size of no LOGICAL", size);
    memset(false_value, 0, (size_t)size);
    memset(true_value, 0, (size_t)size);
    ((char *)true_value)[__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : size - 1] = 1;
    *is_set = true;
    return MPI_SUCCESS;
}

int abi_refuse_change(void)
{
    return problem(MPI_ERR_ABI, "the properties of Fortran are set already");
}
