#include "base/thread.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "base/valgrind.h"

#include <link.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* For the frames of the library, libfabric and the sanitizers. */
enum { STACK_BYTES = 2 * 1024 * 1024 };

static int add_thread_local_bytes(struct dl_phdr_info *object, UNUSED size_t size, void *total)
{
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    return 0;
}

/* The C library takes the program's thread-local data out of each thread's stack. With large threadprivate
 * arrays that would leave a few KiB. */
static size_t thread_local_bytes(void)
{
    size_t total = 0;
    dl_iterate_phdr(add_thread_local_bytes, &total);
    return total;
}

/* glibc allocates a table of each thread's local storage (the DTV), and keeps only a pointer to its second
 * entry. The library's threads still run at exit, so valgrind would report each table as "possibly lost". To
 * keep the address of the table's start shows that it is not.
 *
 * This relies on glibc's layout of the thread control block, and fails safe. It runs only under valgrind, it
 * reads one word of a block that every thread has, and the result is never followed. With another layout, C
 * library or processor, the worst outcome is that valgrind's report comes back. */
static uintptr_t dtv_start(void)
{
    enum { DTV_ENTRY_BYTES = 2 * sizeof(void *) };
#if defined(__GLIBC__) && defined(__x86_64__) && defined(__LP64__)
    const uintptr_t *control_block = (const uintptr_t *)pthread_self();
    return control_block[1] - DTV_ENTRY_BYTES;
#elif defined(__GLIBC__) && defined(__aarch64__) && defined(__LP64__)
    const uintptr_t *control_block = __builtin_thread_pointer();
    return control_block[0] - DTV_ENTRY_BYTES;
#else
    return 0;
#endif
}

struct thread_entry {
    void *(*run)(void *);
    void *argument;
};

static void *run_thread(void *given)
{
    static THREAD_LOCAL volatile uintptr_t dtv_for_valgrind UNUSED;
    if (RUNNING_ON_VALGRIND)
        dtv_for_valgrind = dtv_start();
    struct thread_entry start = *(struct thread_entry *)given;
    free(given);
    return start.run(start.argument);
}

static int start_with_stack(size_t stack_bytes, const char *name, void *(*run)(void *), void *argument)
{
    struct thread_entry *start =
        memory_copy(&(struct thread_entry){.run = run, .argument = argument}, sizeof *start);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes + thread_local_bytes());
    pthread_t thread;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, &attributes, run_thread, start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (error) {
        free(start);
        return error;
    }
    pthread_setname_np(thread, name);
    return pthread_detach(thread);
}

int thread_start(const char *name, void *(*run)(void *), void *argument)
{
    return start_with_stack(STACK_BYTES, name, run, argument);
}

int thread_start_for_application(const char *name, void *(*run)(void *), void *argument)
{
    size_t usual_bytes = 0;
    pthread_attr_t usual;
    pthread_attr_init(&usual);
    pthread_attr_getstacksize(&usual, &usual_bytes);
    pthread_attr_destroy(&usual);
    if (usual_bytes > STACK_BYTES && start_with_stack(usual_bytes, name, run, argument) == 0)
        return 0;
    return thread_start(name, run, argument);
}

void thread_set_default_stack(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES + thread_local_bytes());
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

/* The first version of the kernel's struct sched_attr, which glibc has only from 2.41. */
struct scheduling_attributes {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime; /* the slice in nanoseconds, or 0 for the default */
    uint64_t deadline;
    uint64_t period;
};

void thread_set_short_slices(bool are_short)
{
    enum { SHORTEST_SLICE = 100 * 1000 };
    struct scheduling_attributes attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        (attributes.policy != SCHED_OTHER && attributes.policy != SCHED_BATCH))
        return;
    attributes.runtime = are_short ? SHORTEST_SLICE : 0;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

pid_t thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

struct limit_text thread_explain(int error)
{
    return limit_explain(error, LIMIT_TASK, STACK_BYTES + thread_local_bytes());
}
