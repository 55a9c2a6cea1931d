/* What a long run must not use up: credit for eager messages, and the processors of threads that wait. Two
 * ranks. */
#include "check.h"
#include "thread_state.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>

/* In all, three times the largest credit that a peer is given. */
enum { MESSAGE_BYTES = 4096, MESSAGES_PER_ROUND = 32, ROUNDS = 192 };
enum { TAG_DATA, TAG_SENT, TAG_RECEIVED };

/* Each message is sent before its receive is posted, so a sender that is out of credit waits for ever. */
static void send_early(void (*take)(char *))
{
    static char bytes[MESSAGE_BYTES];
    for (int round = 0; round < ROUNDS; round++) {
        if (world_rank == 0) {
            for (int i = 0; i < MESSAGES_PER_ROUND; i++)
                MPI_Send(bytes, sizeof bytes, MPI_CHAR, 1, TAG_DATA, MPI_COMM_WORLD);
            MPI_Send(NULL, 0, MPI_CHAR, 1, TAG_SENT, MPI_COMM_WORLD);
            MPI_Recv(NULL, 0, MPI_CHAR, 1, TAG_RECEIVED, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            MPI_Recv(NULL, 0, MPI_CHAR, 0, TAG_SENT, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            for (int i = 0; i < MESSAGES_PER_ROUND; i++)
                take(bytes);
            MPI_Send(NULL, 0, MPI_CHAR, 0, TAG_RECEIVED, MPI_COMM_WORLD);
        }
    }
}

static void receive(char *bytes)
{
    MPI_Recv(bytes, MESSAGE_BYTES, MPI_CHAR, 0, TAG_DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void probe_and_receive(char *bytes)
{
    MPI_Message message;
    MPI_Mprobe(0, TAG_DATA, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(bytes, MESSAGE_BYTES, MPI_CHAR, &message, MPI_STATUS_IGNORE);
}

static void unexpected_messages_return_their_credit(void)
{
    send_early(receive);
    send_early(probe_and_receive);
}

struct waiting_thread {
    pthread_t handle;
    _Atomic long id;
    int tag;
};

static void *wait_for_message(void *argument)
{
    struct waiting_thread *thread = argument;
    thread->id = syscall(SYS_gettid);
    MPI_Recv(NULL, 0, MPI_CHAR, 1 - world_rank, thread->tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

static int64_t processor_time(const struct waiting_thread *thread)
{
    clockid_t clock;
    struct timespec time;
    CHECK(pthread_getcpuclockid(thread->handle, &clock) == 0 && clock_gettime(clock, &time) == 0);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Whether all are blocked, and none runs for a while. */
static bool are_asleep(const struct waiting_thread *threads, int count)
{
    int64_t used = 0;
    bool blocked = true;
    for (int i = 0; i < count; i++) {
        used -= processor_time(&threads[i]);
        blocked &= thread_state(threads[i].id) == 'S';
    }
    usleep(10000);
    for (int i = 0; i < count; i++)
        used += processor_time(&threads[i]);
    return blocked && used == 0;
}

/* One waiter watches the descriptors and the others sleep behind it. Each must be woken by its own message.
 */
static void waiting_threads_all_fall_asleep(void)
{
    enum { THREADS = 3 };
    struct waiting_thread threads[THREADS] = {{.tag = 0}, {.tag = 1}, {.tag = 2}};
    for (int i = 0; i < THREADS && world_rank == 0; i++)
        CHECK(pthread_create(&threads[i].handle, NULL, wait_for_message, &threads[i]) == 0);
    for (int left = THREADS; left > 0; left--) {
        while (world_rank == 0 && !are_asleep(threads, left))
            continue;
        MPI_Barrier(MPI_COMM_WORLD);
        if (world_rank == 0)
            pthread_join(threads[left - 1].handle, NULL);
        else
            MPI_Send(NULL, 0, MPI_CHAR, 0, left - 1, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(unexpected_messages_return_their_credit),
                                             CASE(waiting_threads_all_fall_asleep)};
    return RUN_CASES(argc, argv, MPI_THREAD_MULTIPLE, cases);
}
