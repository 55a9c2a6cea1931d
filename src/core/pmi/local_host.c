#include "core/pmi/local_host.h"

#include "base/clock.h"
#include "base/host_identity.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static int choose_listen_address(struct launch_info *info)
{
    bool has_interface_setting = settings.interface[0] != '\0';
    if (!info->may_span_hosts && !has_interface_setting) {
        snprintf(info->listen_address, sizeof info->listen_address, "127.0.0.1");
        return MPI_SUCCESS;
    }
    int error = listen_address_choose(settings.interface, info->listen_address);
    if (!error)
        return MPI_SUCCESS;
    if (error != ENODEV)
        return error_detail(MPI_ERR_OTHER, "cannot list the network interfaces: %s",
                            limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    if (!has_interface_setting)
        return error_detail(MPI_ERR_OTHER, "no network interface of %s is up", info->host_name);
    return error_detail(MPI_ERR_OTHER, "no interface of %s matches EXEUNT_INTERFACE, which is '%s'",
                        info->host_name, settings.interface);
}

int local_host_describe(struct launch_info *info)
{
    info->epoch = clock_now();
    info->host = host_identity("");
    gethostname(info->host_name, sizeof info->host_name - 1);
    return choose_listen_address(info);
}
