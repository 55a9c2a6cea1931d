/* What the ABI lets a program get and set of its own sizes and those of Fortran. The Fortran types are
 * those of gfortran's defaults. Another compiler's may differ in the optional kinds and in .TRUE. */
#include "bindings/abi_info.h"

#include "core/datatype/datatype.h"
#include "core/op/fortran_logical.h"
#include "core/runtime/error_detail.h"

#include <dlfcn.h>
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

/* By the index in `optional`, as another compiler's bindings have said. */
static bool is_missing[array_length(optional)];

/* The answers come from the datatypes themselves, since bindings such as mpi4py compare the two. MPI_REAL2
 * and MPI_COMPLEX4 are IEEE half precision, although gfortran has no such kind. */
int abi_get_fortran_info(struct info **info)
{
    *info = info_new();
    for (size_t i = 0; i < array_length(sizes); i++)
        info_put_integer(*info, sizes[i].key, datatype_predefined(sizes[i].handle)->size);
    for (size_t i = 0; i < array_length(optional); i++)
        info_put(*info, optional[i].key,
                 object_from_handle(optional[i].handle, OBJECT_DATATYPE) && !is_missing[i] ? "true"
                                                                                           : "false");
    return MPI_SUCCESS;
}

/* Exeunt's own bindings are compiled for the defaults. */
static int check_unset(bool is_set)
{
    void *own_bindings = dlopen("libmpifort_abi.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (own_bindings)
        dlclose(own_bindings);
    if (is_set || own_bindings)
        return error_detail(MPI_ERR_ABI, "the properties of Fortran are set already");
    return MPI_SUCCESS;
}

int abi_set_fortran_info(struct info *info)
{
    static bool is_set;
    int error = check_unset(is_set);
    if (error)
        return error;
    for (size_t i = 0; i < array_length(sizes); i++) {
        const char *given = info_find(info, sizes[i].key);
        long long size = datatype_predefined(sizes[i].handle)->size;
        if (given && info_find_integer(info, sizes[i].key, 0) != size)
            return error_detail(MPI_ERR_ABI, "%s is '%.40s', but can only be %lld", sizes[i].key, given,
                                size);
    }
    for (size_t i = 0; i < array_length(optional); i++)
        is_missing[i] = !info_find_boolean(info, optional[i].key, true);
    is_set = true;
    return MPI_SUCCESS;
}

static int check_logical_size(int size)
{
    bool is_power_of_two = size > 0 && (size & (size - 1)) == 0;
    if (!is_power_of_two || size > datatype_predefined(MPI_LOGICAL16)->size)
        return error_detail(MPI_ERR_ARG, "logical_size is %d, which is the size of no LOGICAL", size);
    return MPI_SUCCESS;
}

/* The value is -1, 0 or 1. */
static void store_logical(int value, int size, void *logical)
{
    memset(logical, value < 0 ? -1 : 0, (size_t)size);
    int lowest_byte = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : size - 1;
    ((signed char *)logical)[lowest_byte] = (signed char)value;
}

static bool is_logical(int value, int size, const void *logical)
{
    __int128 expected;
    store_logical(value, size, &expected);
    return memcmp(logical, &expected, (size_t)size) == 0;
}

int abi_get_fortran_booleans(int size, void *true_value, void *false_value, int *is_set)
{
    int error = check_logical_size(size);
    if (error)
        return error;
    store_logical(0, size, false_value);
    store_logical(fortran_logical_true, size, true_value);
    *is_set = true;
    return MPI_SUCCESS;
}

int abi_set_fortran_booleans(int size, const void *true_value, const void *false_value)
{
    static bool is_set;
    int error = check_logical_size(size);
    if (!error)
        error = check_unset(is_set);
    if (error)
        return error;
    if (!true_value || !false_value)
        return error_detail(MPI_ERR_ARG, "logical_true or logical_false is NULL");
    int value = is_logical(-1, size, true_value) ? -1 : 1;
    if (!is_logical(value, size, true_value) || !is_logical(0, size, false_value))
        return error_detail(MPI_ERR_ABI, "logical_true can only be 1 or -1, and logical_false only 0");
    fortran_logical_true = value;
    is_set = true;
    return MPI_SUCCESS;
}
