/* Threads call the functions that are always available (MPI 5.0, 11.4.1) while the main thread initializes
 * MPI at the level in argv[1], communicates, and finalizes it. */
#include "check.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { THREADS = 2, ROUNDS_PER_PHASE = 60, BATCH = 10 };

static _Atomic int rounds[THREADS], handled;
static _Atomic bool stop;
static MPI_Info common_info;

static void use_infos(int thread)
{
    MPI_Info infos[BATCH];
    char key[16], value[MPI_MAX_INFO_VAL];
    snprintf(key, sizeof key, "key%d", thread);
    MPI_Info_set(common_info, key, key);
    for (int i = 0; i < BATCH; i++) {
        MPI_Info_dup(i % 2 ? common_info : MPI_INFO_ENV, &infos[i]);
        CHECK(MPI_Info_fromint(MPI_Info_toint(infos[i])) == infos[i]);
    }
    MPI_Info_delete(common_info, key);
    for (int i = 0; i < BATCH; i++) {
        int length = sizeof value, found = -1;
        MPI_Info_get_string(infos[i], key, &length, value, &found);
        CHECK_EQUAL(found, i % 2);
        CHECK(MPI_Info_fromint(MPI_Info_toint(infos[i])) == infos[i]);
        MPI_Info_free(&infos[i]);
    }
}

static void use_error_codes(int thread)
{
    int error_class, code, length;
    char given[16], text[MPI_MAX_ERROR_STRING];
    snprintf(given, sizeof given, "thread %d", thread);
    MPI_Add_error_class(&error_class);
    MPI_Add_error_code(error_class, &code);
    MPI_Add_error_string(code, given);
    MPI_Error_string(code, text, &length);
    CHECK(strcmp(text, given) == 0);
    CHECK_CLASS(code, error_class);
    MPI_Remove_error_string(code);
    MPI_Remove_error_code(code);
    MPI_Remove_error_class(error_class);
}

static void count_error(MPI_Session *session, int *code, ...)
{
    (void)session;
    CHECK_CLASS(*code, MPI_ERR_OTHER);
    handled++;
}

static void use_handlers_and_tools(void)
{
    MPI_Errhandler handler;
    MPI_Session_create_errhandler(count_error, &handler);
    CHECK(MPI_Errhandler_fromint(MPI_Errhandler_toint(handler)) == handler);
    MPI_Errhandler_free(&handler);
    int provided, count = 0;
    CHECK_EQUAL(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_cvar_get_num(&count), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_finalize(), MPI_SUCCESS);
}

/* The job's initial handler is MPI_ERRORS_RETURN. */
static void make_mistakes(void)
{
    int flag;
    CHECK_CLASS(MPI_Info_delete(common_info, "absent"), MPI_ERR_INFO_NOKEY);
    CHECK_CLASS(MPI_Get_version(NULL, &flag), MPI_ERR_ARG);
}

static void *call_everything(void *counter)
{
    int thread = (int)((_Atomic int *)counter - rounds);
    while (!stop) {
        use_infos(thread);
        use_error_codes(thread);
        use_handlers_and_tools();
        make_mistakes();
        rounds[thread]++;
    }
    return NULL;
}

/* Takes integers from the same table as the threads, and frees them again. */
static void communicate(void)
{
    int sent = rounds[0], received = -1;
    MPI_Request request;
    MPI_Irecv(&received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    int integer = MPI_Request_toint(request);
    MPI_Send(&sent, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    CHECK(MPI_Request_fromint(integer) == request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(received, sent);
}

static void let_threads_work(void (*meanwhile)(void))
{
    for (int thread = 0; thread < THREADS; thread++)
        for (int goal = rounds[thread] + ROUNDS_PER_PHASE; rounds[thread] < goal;)
            meanwhile();
}

static void rest(void)
{
    sched_yield();
}

static void *write_flag_after_work(void *path)
{
    let_threads_work(rest);
    FILE *flag = fopen(path, "w");
    CHECK(flag);
    fclose(flag);
    return NULL;
}

/* Rank 1 sends only when rank 0's threads have got through their calls, while rank 0 waits in MPI_Recv. */
static void block_in_a_receive(void)
{
    char path[] = "threads_worked";
    if (world_rank == 0) {
        pthread_t writer;
        pthread_create(&writer, NULL, write_flag_after_work, path);
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        pthread_join(writer, NULL);
    } else {
        while (unlink(path) != 0)
            sched_yield();
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
}

static void *use_a_session(void *unused)
{
    MPI_Errhandler handler;
    MPI_Session session;
    MPI_Session_create_errhandler(count_error, &handler);
    CHECK_EQUAL(MPI_Session_init(MPI_INFO_NULL, handler, &session), MPI_SUCCESS);
    MPI_Errhandler_free(&handler);
    MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
    MPI_Session_finalize(&session);
    return unused;
}

static void open_a_session_in_another_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, use_a_session, NULL);
    while (!handled)
        communicate();
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    int level = strcmp(argv[1], "funneled") == 0     ? MPI_THREAD_FUNNELED
                : strcmp(argv[1], "serialized") == 0 ? MPI_THREAD_SERIALIZED
                : strcmp(argv[1], "multiple") == 0   ? MPI_THREAD_MULTIPLE
                                                     : MPI_THREAD_SINGLE;
    pthread_t threads[THREADS];
    MPI_Info_create(&common_info);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, call_everything, (void *)&rounds[i]);
    let_threads_work(rest);

    int provided;
    MPI_Init_thread(&argc, &argv, level, &provided);
    CHECK_EQUAL(provided, level);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    let_threads_work(communicate);
    block_in_a_receive();
    open_a_session_in_another_thread();
    MPI_Finalize();

    let_threads_work(rest);
    stop = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    int keys = -1;
    MPI_Info_get_nkeys(common_info, &keys);
    CHECK_EQUAL(keys, 0);
    return MPI_Info_free(&common_info);
}
