#include "bindings/mpich/results.h"

#include "bindings/mpich/constants.h"
#include "bindings/translation_support.h"
#include "generated/mpich/native_functions.h"

#include <stdio.h>
#include <string.h>

static const struct constant_set *set_of_attribute(int key)
{
    switch (key) {
    case MPI_HOST:
    case MPI_IO:
        return &rank_constants;
    case MPI_WIN_CREATE_FLAVOR:
        return &flavor_constants;
    case MPI_WIN_MODEL:
        return &model_constants;
    default:
        return NULL;
    }
}

void results_convert_attribute(int native_key, void *value)
{
    static int last_used_code;
    const int **pointer = value;
    const struct constant_set *set = set_of_attribute(native_key);
    const int *named = set ? constant_address_for_mpich(set, **pointer) : NULL;
    if (named)
        *pointer = named;
    if (native_key == MPI_LASTUSEDCODE) {
        /* With nothing added it is the last class of ULFM, which in MPICH's ABI is a low number. */
        int code = error_for_mpich(**pointer);
        last_used_code = code > MPICH_ERR_LASTCODE ? code : MPICH_ERR_LASTCODE;
        *pointer = &last_used_code;
    }
}

void results_convert_contents(MPI_Datatype datatype, int *integers)
{
    MPI_Count count = 0;
    MPI_Count unused = 0;
    int combiner = MPI_COMBINER_NAMED;
    MPIX_Private_MPI_Type_get_envelope_c(datatype, &count, &unused, &unused, &unused, &combiner);
    if (combiner != MPI_COMBINER_SUBARRAY && combiner != MPI_COMBINER_DARRAY)
        return;
    int *order = &integers[count - 1];
    *order = constant_for_mpich(&order_constants, *order);
    if (combiner == MPI_COMBINER_SUBARRAY)
        return;
    /* They end with the distributions, their arguments, the sizes of the grid and the order. */
    ptrdiff_t dimensions = integers[2];
    int *distributions = order - 3 * dimensions;
    int *arguments = order - 2 * dimensions;
    for (int i = 0; i < dimensions; i++) {
        distributions[i] = constant_for_mpich(&distribution_constants, distributions[i]);
        arguments[i] = darg_for_mpich(arguments[i]);
    }
}

void results_convert_detached(void *address)
{
    void **pointer = address;
    if (*pointer == MPI_BUFFER_AUTOMATIC)
        *pointer = (void *)MPICH_BUFFER_AUTOMATIC;
}

void results_convert_codes(int *codes, MPI_Count count)
{
    for (MPI_Count i = 0; codes != MPI_ERRCODES_IGNORE && i < count; i++)
        codes[i] = error_for_mpich(codes[i]);
}

int results_copy_string(const char *function, char *string, size_t room, const char *native, int *length)
{
    if (!length && strlen(native) >= room)
        return MPIX_Private_raise(function, MPI_ERR_TRUNCATE, "the result is longer than MPICH's ABI allows");
    snprintf(string, room, "%s", native);
    if (length)
        *length = (int)strlen(string);
    return MPI_SUCCESS;
}
