/* Rank 1 completes a number of sends to rank 0 and then ends. Rank 0 checks that what it gets is in order and
 * whole, and prints how many messages came before the error.
 *
 *     last_messages quit|exit|kill send|isend|bsend COUNT BYTES
 *         Rank 0 answers each message. Nobody reads the answers, so rank 1's kernel resets the connection.
 *     last_messages quit|kill
 *         Rank 0 is stopped, and rank 1 ends as soon as a send no longer completes. */
#include "check.h"

#include <mpix_quit.h>
#include <signal.h>
#include <stdbool.h>

enum { RECEIVER, SENDER };
enum { TAG_DATA, TAG_OTHER };
enum { WINDOW = 50, MAX_BYTES = 64 * 1024, STALL_MOST = 40000, STALL_BYTES = 8, STALL_TESTS = 2000 };

static void fill(unsigned char *message, int bytes, int number)
{
    memset(message, number, (size_t)bytes);
    memcpy(message, &number, sizeof number);
}

static void send_all(const char *mode, int count, int bytes)
{
    static unsigned char messages[WINDOW][MAX_BYTES];
    MPI_Request requests[WINDOW];
    if (strcmp(mode, "bsend") == 0)
        MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int number = 0; number < count; number++) {
        int slot = number % WINDOW;
        fill(messages[slot], bytes, number);
        if (strcmp(mode, "send") == 0) {
            CHECK(!MPI_Send(messages[slot], bytes, MPI_BYTE, RECEIVER, TAG_DATA, MPI_COMM_WORLD));
        } else if (strcmp(mode, "bsend") == 0) {
            CHECK(!MPI_Bsend(messages[slot], bytes, MPI_BYTE, RECEIVER, TAG_DATA, MPI_COMM_WORLD));
        } else {
            MPI_Isend(messages[slot], bytes, MPI_BYTE, RECEIVER, TAG_DATA, MPI_COMM_WORLD, &requests[slot]);
            if (slot == WINDOW - 1 || number == count - 1)
                CHECK(!MPI_Waitall(slot + 1, requests, MPI_STATUSES_IGNORE));
        }
    }
}

static bool completes(MPI_Request *request)
{
    int done = 0;
    for (int tests = 0; tests < STALL_TESTS && !done; tests++)
        CHECK(!MPI_Test(request, &done, MPI_STATUS_IGNORE));
    return done;
}

static int receiver; /* its process id */

static void resume_receiver(void)
{
    kill(receiver, SIGCONT);
}

static void send_until_stalled(void)
{
    static unsigned char message[STALL_BYTES];
    int count = 0;
    kill(receiver, SIGSTOP);
    for (; count < STALL_MOST; count++) {
        MPI_Request request;
        fill(message, STALL_BYTES, count);
        MPI_Isend(message, STALL_BYTES, MPI_BYTE, RECEIVER, TAG_DATA, MPI_COMM_WORLD, &request);
        if (!completes(&request))
            break;
    }
    printf("1 completed %d\n", count);
    fflush(stdout);
}

static void receive_all(int bytes, bool answering, int expected_class)
{
    static unsigned char message[MAX_BYTES], expected[MAX_BYTES];
    int count = 0, error;
    while (
        !(error = MPI_Recv(message, bytes, MPI_BYTE, SENDER, TAG_DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE))) {
        fill(expected, bytes, count++);
        CHECK(memcmp(message, expected, (size_t)bytes) == 0);
        if (answering)
            MPI_Send(NULL, 0, MPI_BYTE, SENDER, TAG_OTHER, MPI_COMM_WORLD);
    }
    CHECK_CLASS(error, expected_class);
    CHECK_CLASS(MPI_Recv(message, bytes, MPI_BYTE, SENDER, TAG_DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                expected_class);
    printf("0 received %d\n", count);
}

/* A test, unlike a long wait, sends nothing to the peer. */
static void await_death_in_silence(void)
{
    MPI_Request request;
    int done = 0;
    MPI_Irecv(NULL, 0, MPI_BYTE, SENDER, TAG_OTHER, MPI_COMM_WORLD, &request);
    while (!MPI_Test(&request, &done, MPI_STATUS_IGNORE))
        CHECK(!done);
}

static void stall(bool quits)
{
    receiver = getpid();
    MPI_Bcast(&receiver, 1, MPI_INT, RECEIVER, MPI_COMM_WORLD);
    if (world_rank == SENDER) {
        send_until_stalled();
        atexit(resume_receiver);
        if (quits)
            MPIX_Quit(MPI_COMM_SELF, 0);
        resume_receiver();
        raise(SIGKILL);
    }
    await_death_in_silence();
    receive_all(STALL_BYTES, false, quits ? MPI_ERR_PROC_ABORTED : MPIX_ERR_PROC_FAILED);
}

static void send_and_end(const char *ending, const char *mode, int count, int bytes)
{
    bool quits = strcmp(ending, "quit") == 0;
    if (world_rank == RECEIVER) {
        receive_all(bytes, true, quits ? MPI_ERR_PROC_ABORTED : MPIX_ERR_PROC_FAILED);
        return;
    }
    send_all(mode, count, bytes);
    if (quits)
        MPIX_Quit(MPI_COMM_SELF, 0);
    if (strcmp(ending, "exit") == 0)
        exit(3);
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (argc == 2)
        stall(strcmp(argv[1], "quit") == 0);
    else
        send_and_end(argv[1], argv[2], (int)strtol(argv[3], NULL, 10), (int)strtol(argv[4], NULL, 10));
    return MPI_Finalize();
}
