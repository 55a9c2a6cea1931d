#include "core/environment/info_env.h"

#include "base/settings.h"
#include "core/info/info.h"
#include "core/info/info_env.h"
#include "core/pmi/launch_info.h"

void info_env_describe_launch(int argc, char **argv)
{
    static const char *const handler_names[] = {[INITIAL_ERRORS_ARE_FATAL] = "mpi_errors_are_fatal",
                                                [INITIAL_ERRORS_ABORT] = "mpi_errors_abort",
                                                [INITIAL_ERRORS_RETURN] = "mpi_errors_return"};
    info_describe_process(&info_environment, argc, argv);
    info_put(&info_environment, "host", launch_info->host_name);
    info_put_integer(&info_environment, "maxprocs", launch_info->size);
    info_put(&info_environment, "mpi_initial_errhandler", handler_names[settings.initial_errhandler]);
    info_put(&info_environment, "mpi_memory_alloc_kinds", "mpi,system");
}
