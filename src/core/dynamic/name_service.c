#include "core/dynamic/name_service.h"

#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"

#include <mpi.h>
#include <string.h>

/* `error_class` is for a launcher that keeps no names. */
static int check_request(const char *service, const char *port, int error_class)
{
    if (strlen(service) >= MPI_MAX_PORT_NAME || strlen(port) >= MPI_MAX_PORT_NAME)
        return error_detail(MPI_ERR_ARG, "a name is longer than %d characters", MPI_MAX_PORT_NAME - 1);
    if (!pmi_features()->keeps_names)
        return error_detail(error_class, "names are kept by mpiexec, which did not start this process");
    return MPI_SUCCESS;
}

int name_service_publish(const char *service, const char *port)
{
    if (!port[0])
        return error_detail(MPI_ERR_PORT, "port_name is empty");
    int error = check_request(service, port, MPI_ERR_SERVICE);
    if (!error && !pmi_publish_name(service, port))
        error =
            error_detail(MPI_ERR_SERVICE, "service_name is '%.100s', which is published already", service);
    return error;
}

int name_service_unpublish(const char *service)
{
    int error = check_request(service, "", MPI_ERR_SERVICE);
    if (!error && !pmi_unpublish_name(service))
        error = error_detail(MPI_ERR_SERVICE, "service_name is '%.100s', which is not published", service);
    return error;
}

int name_service_lookup(const char *service, char *port)
{
    int error = check_request(service, "", MPI_ERR_NAME);
    if (!error && !pmi_lookup_name(service, port))
        error = error_detail(MPI_ERR_NAME, "service_name is '%.100s', which is not published", service);
    return error;
}
