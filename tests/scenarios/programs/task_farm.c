/* Rank 0 hands tasks to whichever worker asks first, and hands out again those of a worker that has failed.
 * It prints who did what and when, so two runs print the same only if their messages came in the same order.
 */
#include "check.h"

enum { TASKS = 24, MAX_RANKS = 64, TAG_RESULT = 1, TAG_TASK, NO_TASK = -1 };

static int task_of[MAX_RANKS], waiting[TASKS], waiting_count;
static int is_idle[MAX_RANKS], is_lost[MAX_RANKS];

static void note_failures(void)
{
    MPI_Group failed, world;
    int count = 0;
    MPIX_Comm_ack_failed(MPI_COMM_WORLD, world_size, &count);
    MPIX_Comm_get_failed(MPI_COMM_WORLD, &failed);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    for (int i = 0, worker; i < count; i++) {
        MPI_Group_translate_ranks(failed, 1, &i, world, &worker);
        if (is_lost[worker])
            continue;
        printf("%.6f worker %d is lost\n", MPI_Wtime(), worker);
        is_lost[worker] = 1;
        is_idle[worker] = 0;
        if (task_of[worker] != NO_TASK)
            waiting[waiting_count++] = task_of[worker];
    }
    MPI_Group_free(&failed);
    MPI_Group_free(&world);
}

static void hand_out(void)
{
    for (int worker = 1; worker < world_size && waiting_count; worker++) {
        if (!is_idle[worker])
            continue;
        is_idle[worker] = 0;
        task_of[worker] = waiting[--waiting_count];
        MPI_Send(&task_of[worker], 1, MPI_INT, worker, TAG_TASK, MPI_COMM_WORLD);
    }
}

static void lead(void)
{
    long sum = 0;
    for (int worker = 1; worker < world_size; worker++) {
        is_idle[worker] = 1;
        task_of[worker] = NO_TASK;
    }
    for (int task = 0; task < TASKS; task++)
        waiting[waiting_count++] = task;
    for (int done = 0; done < TASKS;) {
        hand_out();
        long result = 0;
        MPI_Status status;
        if (MPI_Recv(&result, 1, MPI_LONG, MPI_ANY_SOURCE, TAG_RESULT, MPI_COMM_WORLD, &status)) {
            note_failures();
        } else if (!is_lost[status.MPI_SOURCE]) {
            printf("%.6f task %d by %d\n", MPI_Wtime(), task_of[status.MPI_SOURCE], status.MPI_SOURCE);
            task_of[status.MPI_SOURCE] = NO_TASK;
            is_idle[status.MPI_SOURCE] = 1;
            sum += result;
            done++;
        }
    }
    for (int worker = 1; worker < world_size; worker++)
        MPI_Send(&(int){NO_TASK}, 1, MPI_INT, worker, TAG_TASK, MPI_COMM_WORLD);
    printf("sum %ld\n", sum);
}

static void work(void)
{
    for (;;) {
        int task = NO_TASK, has_come = 0;
        while (!has_come)
            CHECK(MPI_Iprobe(0, TAG_TASK, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE) == MPI_SUCCESS);
        MPI_Recv(&task, 1, MPI_INT, 0, TAG_TASK, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (task == NO_TASK)
            return;
        printf("worker %d has task %d\n", world_rank, task);
        usleep(100 * (task % 3));
        MPI_Send(&(long){(long)task * task}, 1, MPI_LONG, 0, TAG_RESULT, MPI_COMM_WORLD);
    }
}

static void farm(void)
{
    CHECK(world_size <= MAX_RANKS);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (world_rank == 0)
        lead();
    else
        work();
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(farm)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
