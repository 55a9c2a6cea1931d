/* Acts out a script, so that a test can say in a line how a job ends.
 *
 * Each argument is a step, "[RANKS@]VERB[=VALUE]", where RANKS is a string of digits. Every rank takes its
 * steps in order. The verbs init and finalize are not implied. A step that gets an MPI error prints its
 * class. */
#include "check.h"

#include <fcntl.h>
#include <mpix_fault.h>
#include <mpix_quit.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>

static MPI_Comm comm = MPI_COMM_WORLD, part;
static const char *later[16];
static int later_count;

static void perform(const char *step);

static void say(const char *text, long value)
{
    // NOLINTNEXTLINE(bugprone-signal-handler): the signals of the tests interrupt no printing
    dprintf(STDOUT_FILENO, value == -1 ? "%d %s\n" : "%d %s %ld\n", world_rank, text, value);
}

static void report(int error)
{
    if (error)
        say(error == MPIX_ERR_PROC_FAILED   ? "failed"
            : error == MPI_ERR_PROC_ABORTED ? "aborted"
            : error == MPIX_ERR_REVOKED     ? "revoked"
                                            : "error",
            -1);
}

static void at_exit(void)
{
    perform(later[--later_count]);
}

static int on_delete(MPI_Comm deleted, int key, void *step, void *state)
{
    (void)deleted, (void)key, (void)state;
    if (strcmp(step, "fail") == 0)
        return MPI_ERR_OTHER;
    perform(step);
    return MPI_SUCCESS;
}

static void on_error(MPI_Comm *where, int *code, ...)
{
    (void)where, (void)code;
    perform(later[--later_count]);
}

static void on_termination(int cause, int origin, int status, void *step)
{
    dprintf(STDOUT_FILENO, "%d told %d %d %d\n", world_rank, cause, origin, status);
    perform(step);
}

static void on_signal(int signal)
{
    say("caught",
        signal); // NOLINT(*signal-handler,cert-sig30-c): nothing else of this process prints meanwhile
    _exit(0);
}

static void *in_thread(void *step)
{
    perform(step);
    return NULL;
}

static void register_resources(const char *name)
{
    int ticket,
        ids[] = {shmget(IPC_PRIVATE, 4096, 0600), semget(IPC_PRIVATE, 1, 0600), msgget(IPC_PRIVATE, 0600)};
    mkdir("scratch", 0700);
    close(creat("scratch/file", 0600));
    close(creat("kept", 0600));
    close(shm_open(name, O_CREAT | O_RDWR, 0600));
    MPIX_Cleanup_register_path("scratch", &ticket);
    MPIX_Cleanup_register_shm(name, &ticket);
    for (int kind = MPIX_SYSV_SHM; kind <= MPIX_SYSV_MSG; kind++)
        MPIX_Cleanup_register_sysv(kind, ids[kind - MPIX_SYSV_SHM], &ticket);
    MPIX_Cleanup_register_path("kept", &ticket);
    MPIX_Cleanup_cancel(ticket);
    dprintf(STDOUT_FILENO, "registered %d %d %d\n", ids[0], ids[1], ids[2]);
}

static int agree(int flag)
{
    int error = MPIX_Comm_agree(comm, &flag);
    say("agreed", flag);
    return error;
}

static int split(int size)
{
    int error = MPI_Comm_split(MPI_COMM_WORLD, world_rank / size, 0, &part);
    comm = part;
    return error;
}

/* Rank `ender` goes on once all have come here. After a barrier, its ending could catch others still inside.
 */
static void meet(int ender)
{
    int size = 0;
    char name[32];
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    snprintf(name, sizeof name, "touch=met-%d", world_rank);
    perform(name);
    for (int rank = 0; rank < size && world_rank == ender; rank++) {
        snprintf(name, sizeof name, "await=met-%d", rank);
        perform(name);
    }
}

static int shrink(void)
{
    int size = 0, error = MPIX_Comm_shrink(comm, &comm);
    MPI_Comm_size(comm, &size);
    say("size", size);
    return error;
}

static int count_failed(void)
{
    MPI_Group failed;
    int count = 0, error = MPIX_Comm_get_failed(comm, &failed);
    MPI_Group_size(failed, &count);
    say("failures", count);
    return error;
}

enum { LONG_BYTES = 2 << 20 }; /* so many wait at the sender for their receive */

static int send_and_forget(int rank)
{
    static char bytes[LONG_BYTES];
    MPI_Request request;
    MPI_Isend(bytes, sizeof bytes, MPI_CHAR, rank, 0, comm, &request);
    return MPI_Request_free(&request);
}

static int receive(int rank)
{
    static char bytes[LONG_BYTES];
    int error =
        MPI_Recv(bytes, sizeof bytes, MPI_CHAR, rank < 0 ? MPI_ANY_SOURCE : rank, 0, comm, MPI_STATUS_IGNORE);
    if (!error)
        say("received", -1);
    return error;
}

#define IS(name) (strcmp(verb, name) == 0)

static int communicate(const char *verb, int number)
{
    return IS("barrier")    ? MPI_Barrier(comm)
           : IS("sum")      ? MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT, MPI_SUM, comm)
           : IS("send")     ? MPI_Send("x", 1, MPI_CHAR, number, 0, comm)
           : IS("ssend")    ? MPI_Ssend("x", 1, MPI_CHAR, number, 0, comm)
           : IS("forget")   ? send_and_forget(number)
           : IS("recv")     ? receive(number)
           : IS("split")    ? split(number)
           : IS("revoke")   ? MPIX_Comm_revoke(comm)
           : IS("agree")    ? agree(~(1 << world_rank) & 255)
           : IS("shrink")   ? shrink()
           : IS("ack")      ? MPIX_Comm_failure_ack(comm)
           : IS("failed")   ? count_failed()
           : IS("return")   ? MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
           : IS("errabort") ? MPI_Comm_set_errhandler(comm, MPI_ERRORS_ABORT)
           : IS("quit")     ? MPIX_Quit(comm, number)
           : IS("abort")    ? MPI_Abort(comm, number)
           : IS("finalize") ? MPI_Finalize()
                            : (CHECK(!"a known verb"), 0);
}

static void arrange(const char *verb, const char *step)
{
    MPI_Errhandler handler;
    pthread_t thread;
    int key;
    if (IS("atexit") || IS("onerror"))
        later[later_count++] = step;
    if (IS("atexit")) {
        atexit(at_exit);
    } else if (IS("onerror")) {
        MPI_Comm_create_errhandler(on_error, &handler);
        MPI_Comm_set_errhandler(comm, handler);
    } else if (IS("callback")) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, (void *)step);
    } else if (IS("handler")) {
        MPIX_Termination_set_handler(on_termination, (void *)step);
    } else {
        pthread_create(&thread, NULL, in_thread, (void *)step);
    }
}

static void leave_a_daemon(void)
{
    if (fork() != 0)
        return;
    setsid();
    for (;;)
        pause();
}

static void perform(const char *step)
{
    char verb[32];
    const char *value = strchr(step, '=') ? strchr(step, '=') + 1 : "";
    int number = atoi(value), flag = 0;
    snprintf(verb, sizeof verb, "%.*s", (int)strcspn(step, "="), step);
    if (IS("init")) {
        MPI_Init(NULL, NULL);
        MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    } else if (IS("atexit") || IS("onerror") || IS("callback") || IS("handler") || IS("thread")) {
        arrange(verb, value);
    } else if (IS("use")) {
        comm = strcmp(value, "self") == 0   ? MPI_COMM_SELF
               : strcmp(value, "null") == 0 ? MPI_COMM_NULL
               : strcmp(value, "part") == 0 ? part
                                            : MPI_COMM_WORLD;
    } else if (IS("say") || IS("pid")) {
        say(IS("say") ? value : "pid", IS("say") ? -1 : getpid());
    } else if (IS("buffer")) {
        fputs(value, strcmp(value, "filed") == 0         ? fopen("result", "w")
                     : strcmp(value, "complaint\n") == 0 ? stderr
                                                         : stdout);
    } else if (IS("finalized")) {
        MPI_Finalized(&flag);
        say("finalized", flag);
    } else if (IS("exit") || IS("_exit")) {
        (IS("exit") ? exit : _exit)(number);
    } else if (IS("raise") || IS("catch")) {
        IS("raise") ? (void)raise(number) : (void)signal(number, on_signal);
    } else if (IS("sleep") || IS("compute")) {
        for (double end = MPI_Wtime() + (value[0] ? number * 1e-3 : 1e9); MPI_Wtime() < end;)
            usleep(IS("sleep") ? 5000 : 0);
    } else if (IS("point")) {
        report(MPIX_Fault_point(value));
    } else if (IS("hang")) {
        for (;;)
            pause();
    } else if (IS("await")) {
        while (access(value, F_OK) != 0)
            usleep(1000);
    } else if (IS("touch")) {
        close(creat(value, 0600));
    } else if (IS("meet")) {
        meet(number);
    } else if (IS("system")) {
        CHECK(system(value) == 0); // NOLINT(cert-env33-c): a rank that runs a command is what is tested
    } else if (IS("daemon")) {
        leave_a_daemon();
    } else if (IS("register")) {
        register_resources(value);
    } else {
        report(communicate(verb, number));
    }
}

int main(int argc, char **argv)
{
    const char *rank = getenv("EXEUNT_RANK") ? getenv("EXEUNT_RANK") : getenv("PMIX_RANK");
    world_rank = rank ? atoi(rank) : 0;
    for (int i = 1; i < argc; i++) {
        size_t digits = strspn(argv[i], "0123456789");
        if (!digits || memchr(argv[i], '0' + world_rank, digits))
            perform(argv[i] + digits + (digits > 0));
    }
    return 0;
}
