/* The clean-up journal. A job here is a forked child that joins, registers, and is then killed. */
#include "base/cleanup_journal.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static char sandbox[64];

static int enter_sandbox(void **state)
{
    (void)state;
    snprintf(sandbox, sizeof sandbox, "/tmp/test-journal-XXXXXX");
    return !mkdtemp(sandbox) || chdir(sandbox) != 0 || mkdir("journals", 0700) != 0;
}

static int remove_sandbox(void **state)
{
    (void)state;
    struct resource all;
    return resource_from_path(sandbox, &all) || resource_remove(&all, &(struct live_resources){0});
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static void create(const char *path)
{
    assert_int_equal(close(open(path, O_CREAT | O_EXCL | O_WRONLY, 0600)), 0);
}

/* The only path that matches, or NULL if none does. */
static const char *match(const char *pattern)
{
    static char path[512];
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        return NULL;
    assert_int_equal(found.gl_pathc, 1);
    snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static int sweep(void)
{
    return journal_sweep("journals", NULL);
}

/* Returns a stopped member of the job, which has registered the resource if there is one. */
static pid_t start_member(uint64_t job, const struct resource *resource)
{
    pid_t member = fork();
    if (member == 0) {
        uint64_t record = 0;
        journal_join("journals", job);
        int error = resource ? journal_add(resource, &record) : 0;
        if (!error)
            raise(SIGSTOP);
        journal_leave();
        _exit(error);
    }
    int status = 0;
    waitpid(member, &status, WUNTRACED);
    return WIFSTOPPED(status) ? member : -WEXITSTATUS(status);
}

static pid_t start_member_with_path(uint64_t job, const char *path)
{
    struct resource resource;
    assert_int_equal(resource_from_path(path, &resource), 0);
    return start_member(job, &resource);
}

/* SIGCONT lets it leave in good order. */
static void end_member(pid_t member, int signal)
{
    assert_true(member > 0);
    kill(member, signal);
    waitpid(member, NULL, 0);
}

static void a_dead_job_is_swept_and_the_journal_goes_too(void **state)
{
    (void)state;
    mkdir("tree", 0700);
    mkdir("tree/branch", 0700);
    create("tree/branch/leaf\nwith a line break");
    pid_t member = start_member_with_path(1, "tree/");
    sweep();
    assert_true(exists("tree"));
    end_member(member, SIGKILL);
    assert_int_equal(sweep(), 0);
    assert_false(exists("tree"));
    assert_null(match("journals/*"));
}

static void the_last_member_to_leave_removes_what_another_registered(void **state)
{
    (void)state;
    create("file");
    pid_t second = start_member(1, NULL), third = start_member(1, NULL);
    end_member(start_member_with_path(1, "file"), SIGKILL);
    end_member(second, SIGCONT);
    assert_true(exists("file"));
    end_member(third, SIGCONT);
    assert_false(exists("file"));
}

static void a_new_file_with_an_old_name_stays(void **state)
{
    (void)state;
    create("file");
    end_member(start_member_with_path(1, "file"), SIGKILL);
    unlink("file");
    create("file");
    sweep();
    assert_true(exists("file"));
    assert_null(match("journals/*"));
}

static void links_are_removed_and_never_followed(void **state)
{
    (void)state;
    mkdir("precious", 0700);
    create("precious/data");
    mkdir("tree", 0700);
    assert_int_equal(symlink("../precious", "tree/link") | symlink("precious", "link"), 0);
    mkdir("folder", 0700);
    create("folder/file");
    end_member(start_member_with_path(1, "tree"), SIGKILL);
    end_member(start_member_with_path(1, "link"), SIGKILL);
    end_member(start_member_with_path(1, "folder/file"), SIGKILL);
    assert_int_equal(rename("folder", "moved") | symlink("moved", "folder"), 0);
    sweep();
    assert_false(exists("tree") || exists("link"));
    assert_true(exists("precious/data") && exists("moved/file"));
}

static void what_a_live_job_has_registered_too_is_spared(void **state)
{
    (void)state;
    mkdir("tree", 0700);
    create("tree/live");
    create("tree/dead");
    pid_t live = start_member_with_path(2, "tree/live");
    end_member(start_member_with_path(1, "tree"), SIGKILL);
    end_member(start_member_with_path(1, "tree/live"), SIGKILL);
    sweep();
    assert_true(exists("tree/live") && !exists("tree/dead"));
    end_member(live, SIGCONT);
    assert_false(exists("tree"));
}

static void system_v_objects_are_removed_but_not_their_successors(void **state)
{
    (void)state;
    const int ids[] = {shmget(IPC_PRIVATE, 4096, 0600), semget(IPC_PRIVATE, 2, 0600),
                       msgget(IPC_PRIVATE, 0600), semget(IPC_PRIVATE, 2, 0600)};
    const enum resource_kind kinds[] = {RESOURCE_SEGMENT, RESOURCE_SEMAPHORES, RESOURCE_QUEUE,
                                        RESOURCE_SEMAPHORES};
    struct resource resource;
    for (int i = 0; i < 4; i++) {
        assert_int_equal(resource_from_sysv(kinds[i], ids[i], &resource), 0);
        end_member(start_member(1, &resource), SIGKILL);
    }
    assert_int_equal(semctl(ids[1], 0, SETVAL, 3), 0);
    /* All that a successor with the same id, key and size would lack is the mark. */
    struct semid_ds successor = {.sem_perm = {.uid = geteuid(), .gid = getegid(), .mode = 0600}};
    assert_int_equal(semctl(ids[3], 0, IPC_SET, &successor), 0);
    sweep();
    for (int i = 0; i < 3; i++)
        assert_int_equal(resource_from_sysv(kinds[i], ids[i], &resource), ENOENT);
    assert_int_equal(semctl(ids[3], 0, IPC_RMID), 0);
}

static void a_torn_record_is_dropped_and_one_of_a_later_version_is_kept(void **state)
{
    (void)state;
    create("file");
    end_member(start_member_with_path(1, "file"), SIGKILL);
    int record = open(match("journals/*/*"), O_RDWR);
    assert_int_equal(pwrite(record, &(uint32_t){2}, 4, 12), 4);
    sweep();
    assert_non_null(match("journals/*/*"));
    assert_int_equal(pwrite(record, &(uint32_t){1}, 4, 12), 4);
    assert_int_equal(ftruncate(record, lseek(record, 0, SEEK_END) - 3) | close(record), 0);
    sweep();
    assert_null(match("journals/*"));
    assert_true(exists("file"));
}

static void a_journal_that_others_can_write_is_neither_used_nor_swept(void **state)
{
    (void)state;
    create("file");
    end_member(start_member_with_path(1, "file"), SIGKILL);
    assert_int_equal(chmod(match("journals/*"), 0777), 0);
    assert_int_equal(start_member_with_path(1, "file"), -EPERM);
    sweep();
    assert_true(exists("file"));
}

static void paths_that_name_no_entry_are_refused(void **state)
{
    (void)state;
    struct resource resource;
    const char *const unnamed[] = {"/", "", ".", "journals/.."};
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(resource_from_path(unnamed[i], &resource), EINVAL);
    assert_int_equal(resource_from_path("missing", &resource), ENOENT);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_sandbox, remove_sandbox)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_dead_job_is_swept_and_the_journal_goes_too),
        TEST(the_last_member_to_leave_removes_what_another_registered),
        TEST(a_new_file_with_an_old_name_stays),
        TEST(links_are_removed_and_never_followed),
        TEST(what_a_live_job_has_registered_too_is_spared),
        TEST(system_v_objects_are_removed_but_not_their_successors),
        TEST(a_torn_record_is_dropped_and_one_of_a_later_version_is_kept),
        TEST(a_journal_that_others_can_write_is_neither_used_nor_swept),
        TEST(paths_that_name_no_entry_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
