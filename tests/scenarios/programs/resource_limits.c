/* Reaches the system's limits. The tests set most of them with prlimit. */
#include "exhaust_memory.h"

#include <linux/capability.h>
#include <mpix_quit.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* As large as the threadprivate arrays of an OpenMP program. It is taken from the stack of every thread. */
static _Thread_local volatile char thread_local_data[4 << 20];

static void print_error(int error)
{
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(error, text, &length);
    printf("%d %s\n", world_rank, text);
}

/* Rank 0 makes no MPI call until the put has arrived, so only the background thread can serve it. */
static void put_to_a_busy_target(void)
{
    static atomic_int cell;
    MPI_Win window;
    MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (world_rank == 1) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Put(&(int){1}, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_unlock(0, window);
    }
    while (world_rank == 0 && !cell)
        usleep(1000);
    MPI_Win_free(&window);
}

static void forbid_threads(void)
{
    set_soft_limit(RLIMIT_NPROC, 1);
}

/* The hard limit too, up to which the library would raise the soft one. */
static void leave_descriptors(rlim_t spare)
{
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    rlim_t limit = (rlim_t)lowest_free + spare;
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit}) == 0);
}

enum { BLOCK_COUNT = 1 << 20 };
static int block[BLOCK_COUNT];

/* An all-to-all in place needs scratch memory as large as a block. */
static void alltoall(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    print_error(MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, block, BLOCK_COUNT, MPI_INT, MPI_COMM_WORLD));
}

static void alltoall_without_address_space(void)
{
    rlim_t limit = exhaust_memory();
    alltoall();
    restore_memory(limit);
}

static void alltoall_without_data(void)
{
    rlim_t limit = set_soft_limit(RLIMIT_DATA, own_bytes("VmData:"));
    alltoall();
    set_soft_limit(RLIMIT_DATA, limit);
}

static void alltoall_without_locked_memory(void)
{
    CHECK(mlockall(MCL_FUTURE) == 0);
    alltoall();
}

static void make_communicators(int count)
{
    for (int i = 0; i < count; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
    }
}

/* Each round takes a fraction of the reserve, and all of them together far more than all of it. */
static void run_out_of_memory_again_and_again(void)
{
    for (int round = 0; round < 12; round++) {
        rlim_t limit = exhaust_memory();
        make_communicators(2000);
        restore_memory(limit);
        make_communicators(1);
    }
}

static void use_up_the_reserve(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (world_rank == 1) {
        exhaust_memory();
        make_communicators(1000000);
    }
    print_error(MPI_Barrier(MPI_COMM_WORLD));
}

static void ignore_the_file_size_signal(void)
{
    signal(SIGXFSZ, SIG_IGN);
}

static void write_a_large_file(void)
{
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    print_error(MPI_File_write_at(file, 1 << 30, block, 1, MPI_INT, MPI_STATUS_IGNORE));
    MPI_File_close(&file);
}

static void allocate_a_large_window(void)
{
    void *base;
    MPI_Win window;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    print_error(MPI_Win_allocate_shared(1 << 26, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window));
}

static void use_the_stack(int cause, int origin, int status, void *state)
{
    (void)cause, (void)origin, (void)status;
    size_t bytes = *(const size_t *)state;
    volatile char frame[bytes];
    for (size_t i = bytes; i > 0; i -= 1024)
        frame[i - 1] = 1;
    printf("the handler has used %zu KiB\n", bytes / 1024 * (size_t)frame[bytes - 1]);
}

/* Rank 0 quits, and rank 1's termination handler uses as much of its stack as HANDLER_KIB says. */
static void run_a_handler(void)
{
    static size_t bytes;
    bytes = 1024 * strtoul(variable_or("HANDLER_KIB", "1"), NULL, 10);
    MPIX_Termination_set_handler(use_the_stack, &bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        MPIX_Quit(MPI_COMM_WORLD, 0);
    for (;;)
        pause();
}

/* The limits on threads and on locked memory do not bind root. The effective user stays, since it owns the
 * files. */
static void become_subject_to_limits(void)
{
    enum { NOBODY = 65534 };
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    CHECK(setresuid(NOBODY, 0, 0) == 0 && syscall(SYS_capget, &header, sets) == 0);
    sets[0].effective &=
        ~(CAP_TO_MASK(CAP_IPC_LOCK) | CAP_TO_MASK(CAP_SYS_ADMIN) | CAP_TO_MASK(CAP_SYS_RESOURCE));
    CHECK(syscall(SYS_capset, &header, sets) == 0);
}

int main(int argc, char **argv)
{
    thread_local_data[argc] = 1;
    if (getuid() == 0)
        become_subject_to_limits();
    if (getenv("FORBID_THREADS"))
        forbid_threads();
    if (getenv("SPARE_DESCRIPTORS"))
        leave_descriptors(strtoul(variable_or("SPARE_DESCRIPTORS", ""), NULL, 10));
    const struct test_case cases[] = {CASE(put_to_a_busy_target),
                                      CASE(forbid_threads),
                                      CASE(alltoall_without_address_space),
                                      CASE(alltoall_without_data),
                                      CASE(alltoall_without_locked_memory),
                                      CASE(run_out_of_memory_again_and_again),
                                      CASE(use_up_the_reserve),
                                      CASE(ignore_the_file_size_signal),
                                      CASE(write_a_large_file),
                                      CASE(allocate_a_large_window),
                                      CASE(run_a_handler)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
