#include "launcher/scheduler/slurm_task.h"

#include "base/slurm_config.h"
#include "launcher/common/byte_buffer.h"
#include "launcher/common/text.h"

#include <stdlib.h>
#include <string.h>

enum { REQUEST_LIMIT = 1 << 16 };

static void assign_number(struct string_list *environment, const char *name, unsigned number)
{
    char *assignment = text_format("%s=%u", name, number);
    string_list_assign(environment, assignment);
    free(assignment);
}

/* The sum of a request such as "2" or "a100:2,t4:1"; 0 if there is none. */
static unsigned count_requested(const char *name)
{
    unsigned sum = 0;
    char *copy = text_format("%s", getenv(name) ? getenv(name) : "");
    for (char *rest = copy; rest;) {
        const char *item = strsep(&rest, ","), *colon = strrchr(item, ':');
        unsigned count = 0;
        if (text_to_count(colon ? colon + 1 : item, REQUEST_LIMIT, &count))
            sum += count;
    }
    free(copy);
    return sum;
}

static bool variable_contains(const char *name, const char *text)
{
    const char *value = getenv(name);
    return value && strstr(value, text);
}

/* Where a host has more ranks than Slurm has tasks, they go round its GPUs again. */
static void keep_gpus(struct string_list *environment, const char *name, unsigned first, unsigned count)
{
    const char *value = getenv(name);
    if (!value || !value[0])
        return;
    struct string_list gpus = {0};
    char *copy = text_format("%s", value);
    for (char *rest = copy; rest;)
        string_list_add(&gpus, strsep(&rest, ","));
    free(copy);
    struct byte_buffer assignment = {0};
    byte_buffer_append(&assignment, name, strlen(name));
    for (size_t i = 0; i < count && i < gpus.count; i++) {
        const char *gpu = gpus.items[(first + i) % gpus.count];
        byte_buffer_append(&assignment, i ? "," : "=", 1);
        byte_buffer_append(&assignment, gpu, strlen(gpu));
    }
    byte_buffer_append(&assignment, "", 1);
    string_list_assign(environment, assignment.data);
    byte_buffer_clear(&assignment);
    string_list_clear(&gpus);
}

static void bind_gpus(struct string_list *environment, unsigned local_rank)
{
    static const char *const lists[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
                                        "ZE_AFFINITY_MASK"};
    if (variable_contains("SLURM_GPU_BIND", "none") || variable_contains("SLURM_TRES_BIND", "gpu:none"))
        return;
    unsigned gpus_per_task = count_requested("SLURM_GPUS_PER_TASK");
    unsigned tasks_per_gpu = count_requested("SLURM_NTASKS_PER_GPU");
    for (size_t i = 0; i < array_length(lists); i++) {
        if (gpus_per_task)
            keep_gpus(environment, lists[i], local_rank * gpus_per_task, gpus_per_task);
        else if (tasks_per_gpu)
            keep_gpus(environment, lists[i], local_rank / tasks_per_gpu, 1);
    }
}

void slurm_task_describe(struct string_list *environment, unsigned rank, unsigned size, unsigned local_rank)
{
    if (!slurm_is_present())
        return;
    assign_number(environment, "SLURM_PROCID", rank);
    assign_number(environment, "SLURM_LOCALID", local_rank);
    assign_number(environment, "SLURM_NTASKS", size);
    assign_number(environment, "SLURM_NPROCS", size);
    bind_gpus(environment, local_rank);
}

void slurm_task_bind(struct binding_policy *policy, unsigned cores, unsigned hwthreads)
{
    unsigned cpus_per_task = count_requested("SLURM_CPUS_PER_TASK");
    /* A site makes Slurm count either. If it is neither, Slurm has not confined the job to its share of the
     * node, and the first CPUs may be those of other jobs. */
    unsigned allocated = count_requested("SLURM_CPUS_ON_NODE");
    if (cpus_per_task < 2 || (allocated != cores && allocated != hwthreads))
        return;
    bool counts_cores = allocated == cores || count_requested("SLURM_THREADS_PER_CORE") == 1 ||
                        variable_contains("SLURM_HINT", "nomultithread");
    policy->cpus_per_rank = cpus_per_task;
    policy->cpus_are_hwthreads = !counts_cores;
    policy->bind_to = counts_cores ? HARDWARE_CORE : HARDWARE_HWTHREAD;
    policy->is_binding_optional = true;
    policy->may_overload = true;
}
