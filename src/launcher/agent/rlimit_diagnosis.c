#include "launcher/agent/rlimit_diagnosis.h"

#include "base/clock.h"
#include "launcher/common/text.h"

#include <signal.h>
#include <sys/resource.h>

static int64_t to_nanoseconds(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

int64_t rlimit_diagnosis_take_cpu_time(void)
{
    static int64_t taken;
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    int64_t time = to_nanoseconds(usage.ru_utime) + to_nanoseconds(usage.ru_stime) - taken;
    taken += time;
    return time;
}

/* A rank or its wrapper may have set a limit of its own, whose value is not known here. */
static char *describe(const char *name, rlim_t value, const char *unit)
{
    if (value == RLIM_INFINITY)
        return text_format("the signal is that of the limit on %s", name);
    return text_format("the limit on %s, is %llu %s", name, (unsigned long long)value, unit);
}

char *rlimit_diagnosis_explain(int signal, int64_t cpu_time)
{
    struct rlimit file_size, cpu;
    getrlimit(RLIMIT_FSIZE, &file_size);
    getrlimit(RLIMIT_CPU, &cpu);
    if (signal == SIGXFSZ)
        return describe("file size, ulimit -f", file_size.rlim_cur, "bytes");
    if (signal == SIGXCPU)
        return describe("CPU time, ulimit -t", cpu.rlim_cur, "s");
    /* At the hard limit, which `ulimit -t` sets too, the kernel sends SIGKILL. It counts by the tick, so its
     * figure is only near the one here, and the user gets both. */
    double seconds = (double)cpu_time / SECOND;
    if (signal == SIGKILL && cpu.rlim_max != RLIM_INFINITY && seconds >= 0.5 * (double)cpu.rlim_max)
        return text_format("it had used %.1f s, and the limit on CPU time, ulimit -t, is %llu s", seconds,
                           (unsigned long long)cpu.rlim_max);
    return text_format("%s", "");
}
