/* What programs and bindings ask on other platforms: to use the types of another Fortran compiler, and GPUs.
 */
#include "check.h"

#include <dlfcn.h>
#include <mpi-ext.h>
#include <stdbool.h>

static void return_errors(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static bool is_reported(const char *key, const char *expected)
{
    char value[16] = "";
    int length = sizeof value, found;
    MPI_Info info;
    MPI_Abi_get_fortran_info(&info);
    MPI_Info_get_string(info, key, &length, value, &found);
    MPI_Info_free(&info);
    return strcmp(value, expected) == 0;
}

static void types_are_set_once(void)
{
    MPI_Info info;
    return_errors();
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_real16_supported", "false");
    MPI_Info_set(info, "mpi_integer_size", "8");
    CHECK_CLASS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    CHECK(is_reported("mpi_real16_supported", "true"));
    MPI_Info_set(info, "mpi_integer_size", "4");
    CHECK_EQUAL(MPI_Abi_set_fortran_info(info), MPI_SUCCESS);
    CHECK(is_reported("mpi_real16_supported", "false") && is_reported("mpi_real8_supported", "true"));
    CHECK_CLASS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    MPI_Info_free(&info);
}

static void reductions_give_the_compilers_true(void)
{
    int32_t yes = 7, no = 0;
    return_errors();
    CHECK_CLASS(MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no), MPI_ERR_ABI);
    yes = -1;
    CHECK_EQUAL(MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no), MPI_SUCCESS);
    CHECK_CLASS(MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no), MPI_ERR_ABI);
    int64_t wide_yes = 0, wide_no = 1;
    int is_set;
    MPI_Abi_get_fortran_booleans(sizeof wide_yes, &wide_yes, &wide_no, &is_set);
    CHECK(is_set && wide_yes == -1 && wide_no == 0);

    const MPI_Op operations[] = {MPI_LAND, MPI_LOR, MPI_LXOR};
    const int32_t expected[][4] = {{0, 0, 0, -1}, {0, -1, -1, -1}, {0, -1, -1, 0}};
    for (int i = 0; i < 3; i++) {
        int32_t values[] = {0, 0, -1, -1};
        MPI_Reduce_local((int32_t[]){0, -1, 0, -1}, values, 4, MPI_LOGICAL, operations[i]);
        CHECK(memcmp(values, expected[i], sizeof values) == 0);
    }
    unsigned char of_c = true;
    MPI_Reduce_local(&(bool){true}, &of_c, 1, MPI_C_BOOL, MPI_LAND);
    CHECK_EQUAL(of_c, true);
}

static void the_own_bindings_fix_the_types(void)
{
    CHECK(dlopen("libmpifort_abi.so.1", RTLD_NOW));
    return_errors();
    CHECK_CLASS(MPI_Abi_set_fortran_booleans(sizeof(int32_t), &(int32_t){-1}, &(int32_t){0}), MPI_ERR_ABI);
}

static void no_gpu_is_supported(void)
{
    CHECK(!MPIX_CUDA_AWARE_SUPPORT && !MPIX_ROCM_AWARE_SUPPORT);
    CHECK(!MPIX_Query_cuda_support() && !MPIX_Query_rocm_support());
    CHECK(!MPIX_Query_hip_support() && !MPIX_Query_ze_support());
    const int types[] = {MPIX_GPU_SUPPORT_CUDA, MPIX_GPU_SUPPORT_ZE, MPIX_GPU_SUPPORT_HIP};
    int is_supported;
    for (int i = 0; i < 3; i++) {
        is_supported = true;
        MPIX_GPU_query_support(types[i], &is_supported);
        CHECK(!is_supported);
    }
    return_errors();
    CHECK_CLASS(MPIX_GPU_query_support(3, &is_supported), MPI_ERR_ARG);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(types_are_set_once), CASE(reductions_give_the_compilers_true),
                                      CASE(the_own_bindings_fix_the_types), CASE(no_gpu_is_supported)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
