/* Traffic of all sizes between all ranks, in which every byte is checked, under faults of the network and of
 * peers. */
#include "check.h"

#include <mpi-ext.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { MAX_RANKS = 16, MAX_BYTES = 3 << 20, MIB = 1 << 20, RETURNED = 0x5a, LIMITS = 6 };

/* Random below these, so that each protocol and each size of packet is used. */
static const int limits[LIMITS] = {64, 4096, 60000, 200000, MIB, MAX_BYTES};

static long variable(const char *name, const char *otherwise)
{
    return strtol(variable_or(name, otherwise), NULL, 10);
}

/* Both ends of a message know its name, which gives its length and its bytes. */
static uint64_t name_of(int round, int sender, int receiver)
{
    return (((uint64_t)variable("SEED", "0") << 32) + (uint64_t)round * MAX_RANKS + sender) * MAX_RANKS +
           receiver;
}

static int words_of(uint64_t name)
{
    int limit = limits[random_below(&name, LIMITS)];
    return 1 + (int)random_below(&name, limit / sizeof name);
}

static void fill(uint64_t *words, int count, uint64_t name)
{
    for (int i = 0; i < count; i++)
        words[i] = (name << 20) + (uint64_t)i;
}

static bool is_filled(const uint64_t *words, int count, uint64_t name)
{
    for (int i = 0; i < count; i++)
        if (words[i] != (name << 20) + (uint64_t)i)
            return false;
    return true;
}

static uint64_t *make_message(int count, uint64_t name)
{
    uint64_t *words = malloc((size_t)count * sizeof *words);
    fill(words, count, name);
    return words;
}

/* A buffer that MPI has given back is overwritten at once, and must stay so. */

struct buffer {
    uint64_t *words;
    int count;
    uint64_t name;
    struct buffer *next;
};

static struct buffer *returned_with_errors;

static void take_back(struct buffer buffer, bool has_failed)
{
    memset(buffer.words, RETURNED, (size_t)buffer.count * sizeof *buffer.words);
    if (!has_failed) {
        free(buffer.words);
        return;
    }
    buffer.next = returned_with_errors;
    returned_with_errors = malloc(sizeof buffer);
    *returned_with_errors = buffer;
}

static void check_returned_buffers(void)
{
    for (const struct buffer *buffer = returned_with_errors; buffer; buffer = buffer->next) {
        const unsigned char *bytes = (const unsigned char *)buffer->words;
        CHECK(bytes[0] == RETURNED &&
              memcmp(bytes, bytes + 1, buffer->count * sizeof *buffer->words - 1) == 0);
    }
}

/* Each rank sends one message to each other. After an error it revokes, and returns false. */
static bool exchange(MPI_Comm comm, int round)
{
    struct buffer buffers[2 * MAX_RANKS];
    MPI_Request requests[2 * MAX_RANKS];
    int rank, size, count = 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (int step = 1; step < size; step++) {
        int source = (rank + size - step) % size, destination = (rank + step) % size;
        uint64_t in = name_of(round, source, rank), out = name_of(round, rank, destination);
        buffers[count] = (struct buffer){make_message(words_of(in), 0), words_of(in), in, NULL};
        CHECK(
            !MPI_Irecv(buffers[count].words, words_of(in), MPI_UINT64_T, source, 0, comm, &requests[count]));
        count++;
        buffers[count] = (struct buffer){make_message(words_of(out), out), words_of(out), out, NULL};
        CHECK(!MPI_Isend(buffers[count].words, words_of(out), MPI_UINT64_T, destination, 0, comm,
                         &requests[count]));
        count++;
    }
    bool has_succeeded = true;
    for (int left = count; left > 0; left--) {
        int index;
        int error = MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
        CHECK(error || is_filled(buffers[index].words, buffers[index].count, buffers[index].name));
        take_back(buffers[index], error);
        if (error && has_succeeded)
            MPIX_Comm_revoke(comm);
        has_succeeded = has_succeeded && !error;
    }
    return has_succeeded;
}

static void rounds(void)
{
    for (int round = 0; round < variable("ROUNDS", "10"); round++)
        CHECK(exchange(MPI_COMM_WORLD, round));
}

/* Goes on until the file `stop` exists. */
static void until_stopped(void)
{
    for (int round = 0, must_stop = false; !must_stop; round++) {
        CHECK(exchange(MPI_COMM_WORLD, round));
        must_stop = access("stop", F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &must_stop, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
        if (world_rank == 0) {
            printf("round %d\n", round);
            fflush(stdout);
        }
    }
}

/* Shrinks after each error, and ends after some rounds without one. REVOKER also revokes once, for no reason.
 */
static void survive(void)
{
    MPI_Comm comm;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &comm);
    for (int round = 0, good_rounds = 0; good_rounds < variable("ROUNDS", "6"); round++) {
        if (world_rank == variable("REVOKER", "-1") && round == variable("REVOKED_ROUND", "0"))
            MPIX_Comm_revoke(comm);
        int is_good = exchange(comm, round);
        if (MPIX_Comm_agree(comm, &is_good) == MPI_SUCCESS && is_good) {
            good_rounds++;
            continue;
        }
        MPI_Comm broken = comm;
        MPIX_Comm_revoke(broken);
        CHECK(!MPIX_Comm_shrink(broken, &comm));
        MPI_Comm_free(&broken);
        good_rounds = 0;
    }
    check_returned_buffers();
    int size;
    MPI_Comm_size(comm, &size);
    printf("%d size %d\n", world_rank, size);
}

static void send_and_get_back(int peer, int round)
{
    uint64_t name = name_of(round, 0, 0);
    int count = words_of(name);
    uint64_t *words = make_message(count, world_rank == 0 ? name : 0);
    if (world_rank == 0)
        MPI_Send(words, count, MPI_UINT64_T, peer, 0, MPI_COMM_WORLD);
    MPI_Recv(words, count, MPI_UINT64_T, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (world_rank != 0)
        MPI_Send(words, count, MPI_UINT64_T, peer, 0, MPI_COMM_WORLD);
    CHECK(is_filled(words, count, name));
    free(words);
}

/* Rank 1 has its receives posted when it is stopped. Rank 0 wakes it only after its rounds with rank 2. */
static void flood_a_stopped_rank(void)
{
    enum { FLOOD = 6000, LONG_EVERY = 200, SHORT_WORDS = 256, ROUNDS = 30 };
    static MPI_Request requests[FLOOD];
    static struct buffer buffers[FLOOD];
    CHECK(exchange(MPI_COMM_WORLD, 0));
    for (int i = 0; i < FLOOD && world_rank < 2; i++) {
        uint64_t name = name_of(i, 0, 1);
        int count = i % LONG_EVERY == 0 ? words_of(name) : SHORT_WORDS;
        buffers[i] = (struct buffer){make_message(count, world_rank == 0 ? name : 0), count, name, NULL};
        if (world_rank == 1)
            MPI_Irecv(buffers[i].words, count, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
    int stopped = getpid();
    MPI_Bcast(&stopped, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (world_rank == 0) {
        kill(stopped, SIGSTOP);
        for (int i = 0; i < FLOOD; i++)
            MPI_Isend(buffers[i].words, buffers[i].count, MPI_UINT64_T, 1, 0, MPI_COMM_WORLD, &requests[i]);
    }
    for (int round = 0; round < ROUNDS && world_rank != 1; round++)
        send_and_get_back(world_rank == 0 ? 2 : 0, round);
    if (world_rank == 0) {
        int has_all_left;
        MPI_Testall(FLOOD, requests, &has_all_left, MPI_STATUSES_IGNORE);
        CHECK(!has_all_left);
        kill(stopped, SIGCONT);
    }
    for (int i = 0; i < FLOOD && world_rank < 2; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK(is_filled(buffers[i].words, buffers[i].count, buffers[i].name));
        free(buffers[i].words);
    }
}

/* Rank 1 takes no packets for SECONDS, inside a call, while its heartbeats go on. */

static void take_long(void *in, void *in_and_out, int *count, MPI_Datatype *type)
{
    CHECK(in && in_and_out && *count == 1 && *type == MPI_INT);
    sleep((unsigned)variable("SECONDS", "1"));
}

static void stay_in_a_call(void)
{
    CHECK(exchange(MPI_COMM_WORLD, 0));
    if (world_rank == 1) {
        MPI_Op operation;
        MPI_Op_create(take_long, true, &operation);
        MPI_Reduce_local(&(int){0}, &(int){0}, 1, MPI_INT, operation);
        MPI_Op_free(&operation);
    }
    CHECK(exchange(MPI_COMM_WORLD, 1));
}

/* Rank 0 withdraws its request for a connection, and makes others, before rank 1 runs again. */
static void connect_to_a_stopped_rank(void)
{
    if (world_rank == 0)
        CHECK(!MPI_Ssend(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
    else
        CHECK(!MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

/* Registered memory */

static void *map_at(void *address)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
    void *mapped = mmap(address, MAX_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    CHECK(mapped != MAP_FAILED);
    return mapped;
}

/* Each way gives the same addresses other pages, which a stale registration would miss. */
static void replace_pages(void *buffer, int way)
{
    if (way == 0) {
        CHECK(munmap(buffer, MAX_BYTES) == 0);
        map_at(buffer);
    } else if (way == 1) {
        map_at(buffer);
    } else if (way == 2) {
        CHECK(madvise(buffer, MAX_BYTES, MADV_DONTNEED) == 0);
    } else if (way == 3) {
        void *elsewhere = map_at(NULL);
        CHECK(mremap(buffer, MAX_BYTES, MAX_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
        CHECK(mmap(buffer, MAX_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == buffer);
    } else if (fork() == 0) {
        _exit(0);
    } else {
        CHECK(wait(NULL) > 0);
    }
}

static void pass_to_rank_1(uint64_t *words, uint64_t name)
{
    int count = MAX_BYTES / sizeof *words;
    fill(words, count, world_rank == 0 ? name : 0);
    if (world_rank == 0)
        MPI_Send(words, count, MPI_UINT64_T, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(words, count, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!is_filled(words, count, name))
        fprintf(stderr, "message %d is wrong\n", (int)name);
    CHECK(is_filled(words, count, name));
}

static void remap_buffers(void)
{
    enum { WAYS = 5, FREES = 3 };
    uint64_t *words = map_at(NULL);
    pass_to_rank_1(words, 1);
    for (int way = 0; way < WAYS; way++) {
        replace_pages(words, way);
        pass_to_rank_1(words, 10 + way);
    }
    for (int i = 0; i < FREES; i++) {
        uint64_t *allocated = malloc(MAX_BYTES);
        pass_to_rank_1(allocated, 20 + i);
        free(allocated);
    }
}

static void print_pinned(const char *when)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmPin:", strlen("VmPin:")) == 0)
            printf("%d %s %ld\n", world_rank, when, strtol(line + strlen("VmPin:"), NULL, 10));
    fclose(status);
}

/* Prints the KiB that rank 0 has pinned after it has talked to one peer, to all, and after a long message. */
static void count_pinned(void)
{
    for (int peer = 1; peer < world_size; peer++) {
        if (world_rank == 0 || world_rank == peer)
            MPI_Sendrecv_replace(&(int){0}, 1, MPI_INT, peer - world_rank, 0, peer - world_rank, 0,
                                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (world_rank == 0 && (peer == 1 || peer == world_size - 1))
            print_pinned(peer == 1 ? "one" : "all");
    }
    if (world_rank < 2)
        pass_to_rank_1(map_at(NULL), 1);
    if (world_rank == 0)
        print_pinned("long");
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(rounds),         CASE(until_stopped), CASE(survive),      CASE(flood_a_stopped_rank),
        CASE(stay_in_a_call), CASE(remap_buffers), CASE(count_pinned), CASE(connect_to_a_stopped_rank)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
