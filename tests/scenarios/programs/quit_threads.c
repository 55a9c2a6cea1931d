/* quit_threads CASE: quits while the process has another thread. */
#include "check.h"
#include "thread_state.h"

#include <mpix_quit.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { TABLE_BYTES = 1 << 20, QUIT_STATUS = 7 };

static volatile char *table;
static pthread_t sibling;
static sem_t quit_has_begun;
static atomic_bool main_has_gone_on;

/* Exit handlers run newest first, so this one shows that the others have finished. */
static void say_finished(void)
{
    puts("finished");
}

static void *quit(void *handler)
{
    atexit(say_finished);
    atexit(*(void (**)(void))handler);
    MPIX_Quit(MPI_COMM_WORLD, QUIT_STATUS);
    return NULL;
}

static void quit_beside(void *(*run)(void *), void (*handler)(void))
{
    CHECK(pthread_create(&sibling, NULL, run, NULL) == 0);
    quit((void *)&handler);
}

static void start_quitting_thread(void (*handler)(void))
{
    static void (*kept)(void);
    kept = handler;
    CHECK(pthread_create(&sibling, NULL, quit, (void *)&kept) == 0);
}

static void release_and_join(void)
{
    sem_post(&quit_has_begun);
    void *result = NULL;
    CHECK(pthread_join(sibling, &result) == 0);
    if (result)
        puts(result);
}

static void *read_freed_table(void *unused)
{
    sem_wait(&quit_has_begun);
    main_has_gone_on = true;
    munmap((void *)table, TABLE_BYTES);
    return table[0] ? unused : "read it";
}

static void *call_abort(void *unused)
{
    (void)unused;
    sem_wait(&quit_has_begun);
    abort();
}

static void *trap(void *unused)
{
    (void)unused;
    sem_wait(&quit_has_begun);
    __builtin_trap();
}

static void *end_normally(void *unused)
{
    (void)unused;
    sem_wait(&quit_has_begun);
    return "joined";
}

static void *write_protected_table(void *unused)
{
    (void)unused;
    sem_wait(&quit_has_begun);
    mprotect((void *)table, TABLE_BYTES, PROT_NONE);
    table[0] = 1;
    return "wrote it";
}

static void unprotect_table(int number)
{
    (void)number;
    mprotect((void *)table, TABLE_BYTES, PROT_READ | PROT_WRITE); // NOLINT(*signal-handler,cert-sig30-c)
}

static void report_crash(int number)
{
    static const char report[] = "reported\n";
    if (write(STDOUT_FILENO, report, sizeof report - 1) < 0)
        _exit(CHECK_FAILED_STATUS);
    signal(number, SIG_DFL);
    raise(number);
}

static void release_main_and_await_its_parking(void)
{
    sem_post(&quit_has_begun);
    while (!main_has_gone_on)
        sched_yield();
    while (thread_state(getpid()) != 'S')
        sched_yield();
}

static void crash(void)
{
    munmap((void *)table, TABLE_BYTES);
    CHECK(table[0] == 1);
}

static void crash_in_child(void)
{
    pid_t child = fork();
    if (child == 0)
        crash();
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

/* With the signal blocked here, the sibling gets it. */
static void kill_process(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGABRT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    kill(getpid(), SIGABRT);
    pthread_join(sibling, NULL);
}

static void sibling_reads_freed_memory(void)
{
    quit_beside(read_freed_table, release_and_join);
}

static void sibling_aborts(void)
{
    quit_beside(call_abort, release_and_join);
}

static void sibling_traps(void)
{
    quit_beside(trap, release_and_join);
}

/* Fortran's runtime installs one, for example. */
static void sibling_faults_under_a_crash_reporter(void)
{
    signal(SIGSEGV, report_crash);
    quit_beside(read_freed_table, release_and_join);
}

static void main_thread_faults(void)
{
    start_quitting_thread(release_main_and_await_its_parking);
    read_freed_table(NULL);
}

static void say_who_runs_it(void)
{
    puts(gettid() == getpid() ? "run by main" : "run by the quitter");
}

static void main_thread_exits(void)
{
    start_quitting_thread(release_main_and_await_its_parking);
    sem_wait(&quit_has_begun);
    atexit(say_who_runs_it);
    main_has_gone_on = true;
    exit(1);
}

static void handler_joins_sibling(void)
{
    quit_beside(end_normally, release_and_join);
}

static void sibling_faults_on_purpose(void)
{
    signal(SIGSEGV, unprotect_table);
    quit_beside(write_protected_table, release_and_join);
}

static void quitter_faults(void)
{
    start_quitting_thread(crash);
    pthread_join(sibling, NULL);
}

static void quitter_faults_under_a_crash_reporter(void)
{
    signal(SIGSEGV, report_crash);
    quit_beside(end_normally, crash);
}

static void child_of_handler_faults(void)
{
    quit_beside(end_normally, crash_in_child);
}

static void process_is_killed(void)
{
    quit_beside(end_normally, kill_process);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(sibling_reads_freed_memory),
                                             CASE(sibling_aborts),
                                             CASE(sibling_traps),
                                             CASE(sibling_faults_under_a_crash_reporter),
                                             CASE(main_thread_faults),
                                             CASE(main_thread_exits),
                                             CASE(handler_joins_sibling),
                                             CASE(sibling_faults_on_purpose),
                                             CASE(quitter_faults),
                                             CASE(quitter_faults_under_a_crash_reporter),
                                             CASE(child_of_handler_faults),
                                             CASE(process_is_killed)};
    signal(SIGSEGV, SIG_DFL); /* in place of a sanitizer's handler */
    table = mmap(NULL, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sem_init(&quit_has_begun, 0, 0);
    return RUN_CASES(argc, argv, MPI_THREAD_FUNNELED, cases);
}
