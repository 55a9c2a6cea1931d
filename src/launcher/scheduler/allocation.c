#include "launcher/scheduler/allocation.h"

#include "base/memory.h"
#include "base/slurm_config.h"
#include "launcher/common/text.h"
#include "launcher/scheduler/slurm_allocation.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

/* Takes the next two words: a host and its slots. */
static char *add_host_and_slots(struct host_list *hosts, char **words)
{
    const char *name = strtok_r(NULL, BLANKS, words);
    if (!name)
        return NULL;
    const char *slots = strtok_r(NULL, BLANKS, words);
    char *entry = text_format("%s:%s", name, slots ? slots : "");
    char *problem = host_list_add_names(hosts, entry);
    free(entry);
    return problem;
}

static char *add_slurm_hosts(struct host_list *hosts, UNUSED const char *value)
{
    return slurm_allocation_add_hosts(hosts);
}

/* Such as "a 4 b 2". */
static char *add_lsf_hosts(struct host_list *hosts, const char *list)
{
    char *copy = memory_copy_string(list);
    char *problem = NULL;
    for (char *rest = copy; *rest && !problem;)
        problem = add_host_and_slots(hosts, &rest);
    free(copy);
    return problem;
}

/* Lines such as "a 4 all.q@a UNDEFINED", one for each queue on a host. */
static char *add_grid_engine_hosts(struct host_list *hosts, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return text_format("cannot open %s: %s", path, strerror(errno));
    char *line = NULL, *problem = NULL;
    for (size_t room = 0; !problem && getline(&line, &room, file) >= 0;)
        problem = add_host_and_slots(hosts, &(char *){line});
    free(line);
    fclose(file);
    return problem;
}

/* A job's PATH need not lead to it. */
static const char *name_qrsh(void)
{
    static char *command;
    const char *root = getenv("SGE_ROOT"), *architecture = getenv("ARC");
    if (!command && root && architecture)
        command = text_format("%s/bin/%s/qrsh -inherit", root, architecture);
    return command ? command : "qrsh -inherit";
}

/* Slurm is first, since it can imitate the others' variables. */
static const struct scheduler {
    const char *name;
    const char *variable; /* is set in an allocation, and leads to its hosts */
    char *(*add_hosts)(struct host_list *hosts, const char *value);
    const char *(*name_launcher)(void); /* NULL for the usual one */
} schedulers[] = {
    {"Slurm", "SLURM_JOB_NODELIST", add_slurm_hosts, NULL},
    {"PBS", "PBS_NODEFILE", host_list_add_file, NULL},
    {"LSF", "LSB_MCPU_HOSTS", add_lsf_hosts, NULL},
    {"Grid Engine", "PE_HOSTFILE", add_grid_engine_hosts, name_qrsh},
};

static const struct scheduler *find_scheduler(void)
{
    for (size_t i = 0; i < array_length(schedulers); i++) {
        const char *value = getenv(schedulers[i].variable);
        if (value && value[0])
            return &schedulers[i];
    }
    return NULL;
}

bool allocation_is_present(void)
{
    return slurm_is_present() || find_scheduler();
}

char *allocation_add_hosts(struct host_list *hosts)
{
    const struct scheduler *scheduler = find_scheduler();
    if (!scheduler)
        return NULL;
    char *problem = scheduler->add_hosts(hosts, getenv(scheduler->variable));
    if (!problem && hosts->count)
        return NULL;
    char *line = text_format("cannot take the hosts of the %s allocation from %s: %s", scheduler->name,
                             scheduler->variable, problem ? problem : "it names none");
    free(problem);
    return line;
}

const char *allocation_launcher(void)
{
    if (slurm_is_present())
        return "srun";
    const struct scheduler *scheduler = find_scheduler();
    return scheduler && scheduler->name_launcher ? scheduler->name_launcher() : "ssh";
}

bool allocation_sets_for_each_host(const char *variable)
{
    static const char *const prefixes[] = {"CUDA_VISIBLE_DEVICES",
                                           "ROCR_VISIBLE_DEVICES=",
                                           "HIP_VISIBLE_DEVICES=",
                                           "GPU_DEVICE_ORDINAL=",
                                           "ZE_AFFINITY_MASK=",
                                           "TMPDIR=",
                                           "TMP=",
                                           "PBS_NODENUM=",
                                           "PBS_TASKNUM=",
                                           "LSB_BIND_",
                                           "QUEUE=",
                                           "SGE_BINDING=",
                                           "SGE_HGR_",
                                           "SGE_JOB_SPOOL_DIR="};
    for (size_t i = 0; i < array_length(prefixes); i++)
        if (text_after(variable, prefixes[i]))
            return find_scheduler() != NULL;
    return false;
}
