/* Published names, which mpiexec keeps for its job. */
#include "core/dynamic/dynamic.h"
#include "core/pmi/launch_info.h"
#include "core/pmi/launcher_rpc.h"
#include "core/runtime/error_detail.h"

#include <stdio.h>

static int ask(enum link_type type, const char *service, const char *port, struct answer *answer)
{
    char payload[2 * MPI_MAX_PORT_NAME];
    int error_class = type == LINK_LOOKUP ? MPI_ERR_NAME : MPI_ERR_SERVICE;
    if (strlen(service) >= MPI_MAX_PORT_NAME || strlen(port) >= MPI_MAX_PORT_NAME)
        return error_detail(MPI_ERR_ARG, "a name is longer than %d characters", MPI_MAX_PORT_NAME - 1);
    if (home.link < 0)
        return error_detail(error_class, "names are kept by mpiexec, which did not start this process");
    int length = snprintf(payload, sizeof payload, "%s%c%s", service, '\0', port);
    launcher_rpc_call(type, payload, (size_t)length + 1, answer);
    if (answer->text[0])
        return MPI_SUCCESS;
    return error_detail(error_class, "service_name is '%.100s', which is %s", service,
                        type == LINK_PUBLISH ? "published already" : "not published");
}

int names_publish(const char *service, const char *port)
{
    return port[0] ? ask(LINK_PUBLISH, service, port, &(struct answer){0})
                   : error_detail(MPI_ERR_PORT, "port_name is empty");
}

int names_unpublish(const char *service)
{
    return ask(LINK_UNPUBLISH, service, "", &(struct answer){0});
}

int names_look_up(const char *service, char *port)
{
    struct answer answer;
    int error = ask(LINK_LOOKUP, service, "", &answer);
    if (!error)
        snprintf(port, MPI_MAX_PORT_NAME, "%.*s", MPI_MAX_PORT_NAME - 1, answer.text);
    return error;
}
