/* Point-to-point communication. */
#include "check.h"

#include <pthread.h>
#include <sys/resource.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static unsigned char pattern(size_t index, size_t salt)
{
    return (unsigned char)(index * 7 + (index >> 8) + (index >> 16) + salt);
}

static void every_size_and_mode(void)
{
    int (*const sends[])(const void *, int, MPI_Datatype, int, int, MPI_Comm) = {MPI_Send, MPI_Ssend,
                                                                                 MPI_Bsend};
    enum { MOST = 9 << 20 };
    unsigned char *bytes = malloc(MOST + 1);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (size_t size = 0; size < MOST; size = size * 2 + 1) {
        for (int mode = 0; mode < 3; mode++) {
            MPI_Status status;
            int count = -1;
            for (size_t i = 0; i <= size; i++)
                bytes[i] = world_rank == 0 ? pattern(i, size) : 0xee;
            if (world_rank == 0) {
                sends[mode](bytes, (int)size, MPI_BYTE, 1, mode, WORLD);
                continue;
            }
            MPI_Recv(bytes, MOST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
            MPI_Get_count(&status, MPI_BYTE, &count);
            CHECK((size_t)count == size && status.MPI_TAG == mode && status.MPI_SOURCE == 0 &&
                  bytes[size] == 0xee);
            for (size_t i = 0; i < size; i++)
                CHECK(bytes[i] == pattern(i, size));
        }
    }
    free(bytes);
}

enum shape { CONTIGUOUS, STRIDED, TOO_SHORT, SHAPES };

static void receive_long(unsigned char *bytes, size_t size, enum shape shape, int is_late)
{
    size_t step = shape == STRIDED ? 2 : 1, room = shape == TOO_SHORT ? size - 100 : size;
    MPI_Datatype type;
    MPI_Request request;
    MPI_Type_vector((int)room, 1, (int)step, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    memset(bytes, 0xee, 2 * size);
    if (!is_late)
        MPI_Irecv(bytes, 1, type, 0, 0, WORLD, &request);
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
    if (is_late) {
        MPI_Probe(0, 0, WORLD, IGNORE);
        MPI_Irecv(bytes, 1, type, 0, 0, WORLD, &request);
    }
    CHECK_CLASS(MPI_Wait(&request, IGNORE), shape == TOO_SHORT ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    for (size_t i = 0; i < 2 * size; i++)
        CHECK(bytes[i] == (i % step || i / step >= room ? 0xee : pattern(i / step, size)));
    MPI_Type_free(&type);
}

static void send_long(unsigned char *bytes, size_t size, int stride)
{
    MPI_Datatype type;
    MPI_Type_vector((int)size, 1, stride, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    for (size_t i = 0; i < size; i++)
        bytes[i * (size_t)stride] = pattern(i, size);
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, WORLD, IGNORE);
    CHECK_CLASS(MPI_Send(bytes, 1, type, 1, 0, WORLD), MPI_SUCCESS);
    memset(bytes, 0, size * (size_t)stride);
    MPI_Type_free(&type);
}

static void long_messages_reach_every_kind_of_receive(void)
{
    enum { MOST = 3 << 19 };
    const size_t sizes[] = {100000, 1 << 20, MOST};
    static unsigned char bytes[2 * MOST];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int stride = 1; stride <= 2; stride++) {
        for (int round = 0; round < 3 * 2 * SHAPES; round++) {
            if (world_rank == 0)
                send_long(bytes, sizes[round % 3], stride);
            else
                receive_long(bytes, sizes[round % 3], (enum shape)(round / 6), round / 3 % 2);
        }
    }
}

/* The model: a receive gets the oldest unreceived message that it accepts. */
static void matching_follows_the_model(void)
{
    enum { COUNT = 600, TAGS = 5, LARGE = 20000 };
    static int payloads[COUNT][LARGE];
    int tags[COUNT], taken[COUNT] = {0};
    MPI_Request requests[COUNT];
    uint64_t seed = 11;
    for (int i = 0; i < COUNT; i++) {
        tags[i] = (int)random_below(&seed, TAGS);
        int count = random_below(&seed, 8) ? 1 : LARGE;
        payloads[i][0] = world_rank == 0 ? i : -1;
        if (world_rank == 0)
            MPI_Isend(payloads[i], count, MPI_INT, 1, tags[i], WORLD, &requests[i]);
    }
    int expected[COUNT];
    for (int i = 0; world_rank == 1 && i < COUNT; i++) {
        int some = (int)random_below(&seed, COUNT), first = 0;
        while (taken[some])
            some = (some + 1) % COUNT;
        int tag = random_below(&seed, 3) ? tags[some] : MPI_ANY_TAG;
        while (taken[first] || (tag != MPI_ANY_TAG && tags[first] != tag))
            first++;
        taken[expected[i] = first] = 1;
        MPI_Irecv(payloads[i], LARGE, MPI_INT, random_below(&seed, 2) ? 0 : MPI_ANY_SOURCE, tag, WORLD,
                  &requests[i]);
    }
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; world_rank == 1 && i < COUNT; i++)
        CHECK_EQUAL(payloads[i][0], expected[i]);
}

static void many_received_last_first(void)
{
    enum { COUNT = 100000 };
    static int values[COUNT];
    static MPI_Request requests[COUNT];
    for (int i = 0; world_rank == 0 && i < COUNT; i++) {
        values[i] = i;
        MPI_Isend(&values[i], 1, MPI_INT, 1, i, WORLD, &requests[i]);
    }
    if (world_rank == 0)
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    for (int i = COUNT - 1, value = -1; world_rank == 1 && i >= 0; i--) {
        MPI_Recv(&value, 1, MPI_INT, 0, i, WORLD, IGNORE);
        CHECK_EQUAL(value, i);
    }
}

static void flood_is_held_back(void)
{
    enum { COUNT = 16000, BYTES = 32768, LIMIT_KIB = 150 << 10 }; /* 500 MiB in all */
    static char bytes[BYTES];
    static MPI_Request requests[COUNT];
    for (int i = 0; world_rank == 0 && i < COUNT; i++)
        MPI_Isend(bytes, BYTES, MPI_BYTE, 1, 0, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    if (world_rank == 0)
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; world_rank == 1 && i < COUNT; i++)
        MPI_Recv(bytes, BYTES, MPI_BYTE, 0, 0, WORLD, IGNORE);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    CHECK(usage.ru_maxrss < LIMIT_KIB);
}

static void more_than_2_gib(void)
{
    enum { BLOCK = 1 << 20, BLOCKS = 2100 };
    MPI_Count bytes = (MPI_Count)BLOCK * BLOCKS, count = 0;
    unsigned char *data = calloc(1, world_rank == 0 ? BLOCK : (size_t)bytes);
    MPI_Datatype repeated;
    MPI_Status status;
    MPI_Type_create_hvector(BLOCKS, BLOCK, 0, MPI_BYTE, &repeated);
    MPI_Type_commit(&repeated);
    for (size_t i = 0; world_rank == 0 && i < BLOCK; i++)
        data[i] = pattern(i, 1);
    if (world_rank == 0) {
        MPI_Send(data, 1, repeated, 1, 0, WORLD);
    } else {
        MPI_Recv_c(data, bytes, MPI_BYTE, 0, 0, WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &count);
        CHECK(count == bytes && data[77] == pattern(77, 1) &&
              memcmp(data, data + BLOCK, (size_t)bytes - BLOCK) == 0);
    }
    MPI_Type_free(&repeated);
    free(data);
}

static void probes_and_cancels(void)
{
    int values[3] = {1, 2, 3}, count = 0, flag = 0;
    MPI_Status status;
    MPI_Message message;
    MPI_Request request;
    if (world_rank == 0) {
        MPI_Send(values, 3, MPI_INT, 1, 7, WORLD);
        MPI_Send(values, 1, MPI_INT, 1, 7, WORLD);
        MPI_Issend(values, 1, MPI_INT, 1, 9, WORLD, &request);
    } else {
        MPI_Mprobe(MPI_ANY_SOURCE, 7, WORLD, &message, &status);
        MPI_Probe(0, 7, WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        CHECK_EQUAL(count, 1);
        MPI_Mrecv(memset(values, 0, sizeof values), 3, MPI_INT, &message, IGNORE);
        CHECK(values[2] == 3 && message == MPI_MESSAGE_NULL);
        MPI_Recv(values, 1, MPI_INT, 0, 7, WORLD, IGNORE);
        MPI_Irecv(values, 1, MPI_INT, 0, 8, WORLD, &request);
    }
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);
}

static void persistent_and_partitioned(void)
{
    int parts[4] = {0}, echo = -1, flag = 0;
    MPI_Request requests[2];
    if (world_rank == 0) {
        MPI_Psend_init(parts, 4, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &requests[0]);
        MPI_Recv_init(&echo, 1, MPI_INT, 1, 0, WORLD, &requests[1]);
    } else {
        MPI_Precv_init(parts, 2, 2, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &requests[0]);
        MPI_Send_init(&echo, 1, MPI_INT, 0, 0, WORLD, &requests[1]);
    }
    for (int round = 0; round < 3; round++, flag = 0) {
        echo = world_rank == 1 ? round : -1;
        MPI_Startall(2, requests);
        for (int part = 3; world_rank == 0 && part >= 0; part--) {
            parts[part] = 10 * round + part;
            MPI_Pready(part, requests[0]);
        }
        while (world_rank == 1 && !flag)
            MPI_Parrived(requests[0], 1, &flag);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(echo == round && parts[0] == 10 * round && parts[3] == 10 * round + 3);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void mistakes_are_named(void)
{
    char text[MPI_MAX_ERROR_STRING];
    int values[2] = {0}, length;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int error = MPI_Send(values, 1, MPI_INT, 17, 0, WORLD);
    MPI_Error_string(error, text, &length);
    CHECK(error == MPI_ERR_RANK && strstr(text, "MPI_Send") && strstr(text, "dest") && strstr(text, "17"));
    CHECK_CLASS(MPI_Send(values, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Send(values, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Send(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, WORLD), MPI_SUCCESS);
    CHECK_CLASS(MPI_Sendrecv(values, 2, MPI_INT, 1 - world_rank, 0, &length, 1, MPI_INT, 1 - world_rank, 0,
                             WORLD, IGNORE),
                MPI_ERR_TRUNCATE);
}

static void *converse(void *argument)
{
    MPI_Comm comm = *(MPI_Comm *)argument;
    for (int i = 0; i < 300; i++) {
        int value = i + world_rank, sum = 0;
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - world_rank, 0, 1 - world_rank, 0, comm, IGNORE);
        MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK(value == i + 1 - world_rank && sum == 2 * i + 1);
    }
    return NULL;
}

static void threads(void)
{
    MPI_Comm comms[4];
    pthread_t started[4];
    for (int i = 0; i < 4; i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        pthread_create(&started[i], NULL, converse, &comms[i]);
    }
    for (int i = 0; i < 4; i++) {
        pthread_join(started[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {
        CASE(every_size_and_mode),        CASE(long_messages_reach_every_kind_of_receive),
        CASE(matching_follows_the_model), CASE(many_received_last_first),
        CASE(flood_is_held_back),         CASE(more_than_2_gib),
        CASE(probes_and_cancels),         CASE(persistent_and_partitioned),
        CASE(mistakes_are_named),         CASE(threads)};
    return RUN_CASES(argc, argv, strcmp(argv[1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, cases);
}
