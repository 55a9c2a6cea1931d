#include "launcher/agent/openmpi_support.h"

#include "base/cleanup_journal.h"
#include "base/settings.h"
#include "base/socket_address.h"
#include "launcher/agent/agent_state.h"
#include "launcher/common/text.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_PREFIX "/exeunt-pmix-"

static char *folder;
static char interface[IF_NAMESIZE]; /* empty if the choice is left to Open MPI */

static bool has_job_address(const struct ifaddrs *entry)
{
    if (!entry->ifa_addr || (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6))
        return false;
    char address[ADDRESS_TEXT_BYTES];
    socket_address_format((const union socket_address *)entry->ifa_addr, address);
    return strcmp(address, agent.setup.address) == 0;
}

static void find_interface(void)
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return;
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
        if (has_job_address(entry))
            snprintf(interface, sizeof interface, "%s", entry->ifa_name);
    freeifaddrs(entries);
}

void openmpi_support_prepare(void)
{
    const char *parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
    folder = text_format("%s" FOLDER_PREFIX "%08x%08x", parent, randombytes_random(), randombytes_random());
    /* By itself Open MPI uses every interface but loopback, which is the only one between virtual hosts. */
    if (agent.setup.is_virtual || settings.interface[0] || agent.setup.ifhn[0])
        find_interface();
}

const char *openmpi_support_folder(void)
{
    return folder;
}

int openmpi_support_make_folder(void)
{
    struct stat status;
    if (lstat(folder, &status) == 0)
        return S_ISDIR(status.st_mode) && status.st_uid == geteuid() ? 0 : EEXIST;
    if (mkdir(folder, S_IRWXU) != 0)
        return errno;
    struct resource resource;
    uint64_t record;
    int error = resource_from_path(folder, &resource);
    if (!error)
        error = journal_add(&resource, &record);
    if (error)
        rmdir(folder);
    return error;
}

void openmpi_support_set_variables(struct string_list *environment)
{
    static const char *const folder_variables[] = {
        "OMPI_MCA_btl_sm_backing_directory", "OMPI_MCA_osc_sm_backing_directory",
        "OMPI_MCA_osc_rdma_backing_directory", "OMPI_MCA_osc_ucx_backing_directory"};
    bool is_wanted =
        settings.peer_variables == PEER_VARIABLES_ALL || settings.peer_variables == PEER_VARIABLES_OPENMPI;
    for (size_t i = 0; i < array_length(folder_variables); i++) {
        const char *value = string_list_value(environment, folder_variables[i]);
        bool is_from_outer_mpiexec = value && strstr(value, FOLDER_PREFIX);
        if (value && !is_from_outer_mpiexec)
            continue;
        if (is_wanted)
            string_list_assign_format(environment, "%s=%s", folder_variables[i], folder);
        else
            string_list_unset(environment, folder_variables[i]);
    }
    /* Open MPI refuses to have both. */
    bool has_choice = string_list_value(environment, "OMPI_MCA_btl_tcp_if_include") ||
                      string_list_value(environment, "OMPI_MCA_btl_tcp_if_exclude");
    if (is_wanted && interface[0] && !has_choice)
        string_list_assign_format(environment, "OMPI_MCA_btl_tcp_if_include=%s", interface);
}
