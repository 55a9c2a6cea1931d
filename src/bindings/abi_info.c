/* What the ABI lets a program get and set of its own sizes and those of Fortran. The Fortran types are
 * those of gfortran's defaults, and cannot be set to anything else. */
#include "bindings/abi_info.h"

#include "core/datatype/datatype.h"
#include "core/runtime/error_detail.h"

#include <string.h>

int abi_get_info(struct info **info)
{
    *info = info_new();
    info_put_integer(*info, "mpi_aint_size", sizeof(MPI_Aint));
    info_put_integer(*info, "mpi_count_size", sizeof(MPI_Count));
    info_put_integer(*info, "mpi_offset_size", sizeof(MPI_Offset));
    return MPI_SUCCESS;
}

struct datatype_key {
    const char *key;
    MPI_Datatype handle;
};

/* The answers come from the datatypes themselves, since bindings such as mpi4py compare the two. MPI_REAL2
 * and MPI_COMPLEX4 are IEEE half precision, although gfortran has no such kind. */
int abi_get_fortran_info(struct info **info)
{
    static const struct datatype_key sizes[] = {{"mpi_logical_size", MPI_LOGICAL},
                                                {"mpi_integer_size", MPI_INTEGER},
                                                {"mpi_real_size", MPI_REAL},
                                                {"mpi_double_precision_size", MPI_DOUBLE_PRECISION}};
    static const struct datatype_key optional[] = {
        {"mpi_logical1_supported", MPI_LOGICAL1},
        {"mpi_logical2_supported", MPI_LOGICAL2},
        {"mpi_logical4_supported", MPI_LOGICAL4},
        {"mpi_logical8_supported", MPI_LOGICAL8},
        {"mpi_logical16_supported", MPI_LOGICAL16},
        {"mpi_integer1_supported", MPI_INTEGER1},
        {"mpi_integer2_supported", MPI_INTEGER2},
        {"mpi_integer4_supported", MPI_INTEGER4},
        {"mpi_integer8_supported", MPI_INTEGER8},
        {"mpi_integer16_supported", MPI_INTEGER16},
        {"mpi_real2_supported", MPI_REAL2},
        {"mpi_real4_supported", MPI_REAL4},
        {"mpi_real8_supported", MPI_REAL8},
        {"mpi_real16_supported", MPI_REAL16},
        {"mpi_complex4_supported", MPI_COMPLEX4},
        {"mpi_complex8_supported", MPI_COMPLEX8},
        {"mpi_complex16_supported", MPI_COMPLEX16},
        {"mpi_complex32_supported", MPI_COMPLEX32},
        {"mpi_double_complex_supported", MPI_DOUBLE_COMPLEX},
    };
    *info = info_new();
    for (size_t i = 0; i < array_length(sizes); i++)
        info_put_integer(*info, sizes[i].key, datatype_predefined(sizes[i].handle)->size);
    for (size_t i = 0; i < array_length(optional); i++)
        info_put(*info, optional[i].key,
                 object_from_handle(optional[i].handle, OBJECT_DATATYPE) ? "true" : "false");
    return MPI_SUCCESS;
}

int abi_get_fortran_booleans(int size, void *true_value, void *false_value, int *is_set)
{
    bool is_power_of_two = size > 0 && (size & (size - 1)) == 0;
    if (!is_power_of_two || size > datatype_predefined(MPI_LOGICAL16)->size)
        return error_detail(MPI_ERR_ARG, "logical_size is %d, which is the size of no LOGICAL", size);
    memset(false_value, 0, (size_t)size);
    memset(true_value, 0, (size_t)size);
    int lowest_byte = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : size - 1;
    ((char *)true_value)[lowest_byte] = 1;
    *is_set = true;
    return MPI_SUCCESS;
}

int abi_refuse_change(void)
{
    return error_detail(MPI_ERR_ABI, "the properties of Fortran are set already");
}
