/* Many ranks on one host: what they cost, and what the loss of some does to the others. */
#include "check.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { MAX_SENDERS = 63, MAX_BYTES = 200000 };

static long number_from(const char *variable, const char *otherwise)
{
    return strtol(variable_or(variable, otherwise), NULL, 10);
}

/* Prints how many descriptors the rank has, and how many bytes its memfds take. */
static void print_costs(void)
{
    long descriptors = 0, bytes = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[256] = "";
        struct stat file;
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0)
            continue;
        descriptors++;
        if (strstr(target, "/memfd:") && fstatat(dirfd(folder), entry->d_name, &file, 0) == 0)
            bytes += file.st_blocks * 512;
    }
    closedir(folder);
    printf("%ld %ld\n", descriptors - 1, bytes);
}

/* With messages of its own, so that every pair talks, whichever algorithm MPI_Alltoall has. */
static void all_to_all(void)
{
    int bytes = (int)number_from("BYTES", "16384");
    char *sent = malloc((size_t)bytes), *received = malloc((size_t)bytes * (size_t)world_size);
    MPI_Request *requests = calloc(2 * (size_t)world_size, sizeof(MPI_Request));
    CHECK(sent && received && requests);
    for (int round = 0; round < number_from("ROUNDS", "3"); round++) {
        memset(sent, world_rank + round, (size_t)bytes);
        for (int step = 0; step < world_size; step++) {
            int peer = (world_rank + step) % world_size;
            MPI_Irecv(received + (size_t)peer * bytes, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                      &requests[step]);
            MPI_Isend(sent, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[world_size + step]);
        }
        MPI_Waitall(2 * world_size, requests, MPI_STATUSES_IGNORE);
        for (int peer = 0; peer < world_size; peer++)
            CHECK_EQUAL(received[(size_t)(peer + 1) * bytes - 1], (char)(peer + round));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    print_costs();
    free(sent);
    free(received);
    free(requests);
}

static int mapped_segments(void)
{
    int segments = 0;
    FILE *mappings = fopen("/proc/self/maps", "r");
    CHECK(mappings);
    for (char line[512]; fgets(line, sizeof line, mappings);)
        segments += strstr(line, "/memfd:exeunt ") != NULL;
    fclose(mappings);
    return segments;
}

/* Prints the rank, and how many segments of shared memory it has mapped. */
static void reduce_and_agree(void)
{
    int sum = 1, flag = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
    CHECK(sum == world_size && flag == 1);
    printf("%d %d\n", world_rank, mapped_segments());
}

/* Rank 0 talks to all the others, which then die. It returns once it maps no segment but its own. */
static void outlive_all_peers(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (world_rank != 0) {
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        raise(SIGKILL);
    }
    for (int rank = 1; rank < world_size; rank++)
        MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("%d\n", mapped_segments());
    for (int rank = 1; rank < world_size; rank++) {
        MPI_Send(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD);
        CHECK_CLASS(MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                    MPIX_ERR_PROC_FAILED);
    }
    for (int found; mapped_segments() > 1; usleep(1000))
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    printf("%d\n", mapped_segments());
}

/* A deadlock, unless so long a message is eager. */
static void send_before_receiving(void)
{
    static char message[MAX_BYTES];
    MPI_Send(message, MAX_BYTES, MPI_BYTE, 1 - world_rank, 0, MPI_COMM_WORLD);
    MPI_Recv(message, MAX_BYTES, MPI_BYTE, 1 - world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* In a file that all ranks map. */
static struct board {
    _Atomic pid_t pids[1 + MAX_SENDERS];
    _Atomic long completed_sends[1 + MAX_SENDERS];
    _Atomic bool must_stop;
} * board;

static void map_board(void)
{
    int file = open("board", O_RDWR | O_CREAT, 0600);
    CHECK(file >= 0 && ftruncate(file, sizeof *board) == 0);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(board != MAP_FAILED);
    close(file);
}

/* In a cell, in the bulk area, or by rendezvous. Never 0, which is the sender's last message. */
static int size_of_message(int sender, long number)
{
    static const uint64_t limits[] = {80, 80, 80, 80, 2000, 2000, 30000, MAX_BYTES};
    uint64_t state = (uint64_t)number * (1 + MAX_SENDERS) + (uint64_t)sender;
    uint64_t limit = limits[random_below(&state, sizeof limits / sizeof *limits)];
    return 1 + (int)random_below(&state, limit);
}

static void send_until_told(void)
{
    static char message[MAX_BYTES];
    for (long number = 0; !board->must_stop; number++) {
        int bytes = size_of_message(world_rank, number);
        memset(message, (char)(world_rank * 37 + number), (size_t)bytes);
        CHECK_CLASS(MPI_Send(message, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD), MPI_SUCCESS);
        board->completed_sends[world_rank] = number + 1;
    }
    CHECK_CLASS(MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD), MPI_SUCCESS);
}

static struct sender {
    enum { RUNNING, FROZEN, KILLED } state;
    long received;
    char message[MAX_BYTES];
} senders[1 + MAX_SENDERS];
static MPI_Request receives[1 + MAX_SENDERS];

static void post_receive(int rank)
{
    MPI_Irecv(senders[rank].message, MAX_BYTES, MPI_BYTE, rank, 0, MPI_COMM_WORLD, &receives[rank]);
}

/* False once every sender has ended. */
static bool receive_one(int first_rank, int rank_count)
{
    int index, bytes;
    MPI_Status status;
    int error = MPI_Waitany(rank_count, &receives[first_rank], &index, &status);
    if (index == MPI_UNDEFINED)
        return false;
    int rank = first_rank + index;
    struct sender *sender = &senders[rank];
    if (error) {
        CHECK_CLASS(error, MPIX_ERR_PROC_FAILED);
        CHECK(sender->state == KILLED && sender->received >= board->completed_sends[rank]);
        return true;
    }
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    if (bytes == 0)
        return true;
    CHECK_EQUAL(bytes, size_of_message(rank, sender->received));
    CHECK_EQUAL(sender->message[0], (char)(rank * 37 + sender->received));
    CHECK(memcmp(sender->message, sender->message + 1, (size_t)bytes - 1) == 0);
    sender->received++;
    post_receive(rank);
    return true;
}

/* Returns when each running sender has completed a send that it began after the call, and that has arrived.
 */
static void await_running_senders(void)
{
    for (int rank = 1; rank < world_size; rank++)
        for (long goal = board->completed_sends[rank] + 2;
             senders[rank].state == RUNNING && senders[rank].received < goal;)
            receive_one(rank, 1);
}

static void strike_at_random(uint64_t *seed, int *kills_left)
{
    int rank = 1 + (int)random_below(seed, (uint64_t)world_size - 1);
    struct sender *sender = &senders[rank];
    if (sender->state == KILLED)
        return;
    /* So that the victim is probably in the middle of its sends, and not waiting for room. */
    for (uint64_t count = sender->state == RUNNING ? random_below(seed, 40) : 0; count > 0; count--)
        receive_one(rank, 1);
    if (*kills_left > 0 && random_below(seed, 4) == 0) {
        --*kills_left;
        sender->state = KILLED;
    } else {
        sender->state = sender->state == FROZEN ? RUNNING : FROZEN;
    }
    static const int signals[] = {[RUNNING] = SIGCONT, [FROZEN] = SIGSTOP, [KILLED] = SIGKILL};
    CHECK(kill(board->pids[rank], signals[sender->state]) == 0);
}

/* Rank 0 receives from all the others, and meanwhile freezes, continues and kills them. */
static void many_to_one(void)
{
    CHECK(world_size <= 1 + MAX_SENDERS);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    map_board();
    board->pids[world_rank] = getpid();
    if (world_rank != 0) {
        send_until_told();
        return;
    }
    uint64_t seed = (uint64_t)number_from("SEED", "1");
    for (int rank = 1; rank < world_size; rank++)
        post_receive(rank);
    await_running_senders();
    for (int strikes = 0, kills_left = world_size / 2; strikes < 40; strikes++) {
        strike_at_random(&seed, &kills_left);
        await_running_senders();
    }
    board->must_stop = true;
    for (int rank = 1; rank < world_size; rank++)
        if (senders[rank].state == FROZEN)
            kill(board->pids[rank], SIGCONT);
    while (receive_one(1, world_size - 1))
        continue;
    puts("received all");
}

static atomic_bool must_rest;

static void *compute(void *argument)
{
    while (!must_rest)
        continue;
    return argument;
}

/* Puts all threads of this process on this one's processor, and gives the others this policy. */
static void schedule_other_threads(int policy)
{
    cpu_set_t here = {0};
    CPU_SET(sched_getcpu(), &here);
    DIR *folder = opendir("/proc/self/task");
    CHECK(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        CHECK(!thread || sched_setaffinity(thread, sizeof here, &here) == 0);
        if (thread && thread != getpid())
            CHECK(sched_setscheduler(thread, policy, &(struct sched_param){0}) == 0);
    }
    closedir(folder);
}

/* Rank 1 keeps its service thread from running until the file "rest" is there. */
static void starve_the_service_thread(void)
{
    enum { THREADS = 100 };
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1) {
        pthread_t threads[THREADS];
        schedule_other_threads(SCHED_IDLE);
        for (int i = 0; i < THREADS; i++)
            CHECK(pthread_create(&threads[i], NULL, compute, NULL) == 0);
        while (access("rest", F_OK) != 0)
            usleep(10000);
        /* Or on a busy machine the exit of those threads would take longer than the failure timeout. */
        schedule_other_threads(SCHED_OTHER);
        must_rest = true;
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 1 does not run for 1.5 s. */
static void hold_up_rank_1(void)
{
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (world_rank == 1) {
        raise(SIGSTOP);
    } else {
        usleep(1500 * 1000);
        CHECK(kill(pid, SIGCONT) == 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    sleep(1); /* until the accusation has been judged */
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(all_to_all),       CASE(reduce_and_agree),          CASE(send_before_receiving),
        CASE(many_to_one),      CASE(starve_the_service_thread), CASE(hold_up_rank_1),
        CASE(outlive_all_peers)};
    return RUN_CASES(argc, argv, MPI_THREAD_FUNNELED, cases);
}
