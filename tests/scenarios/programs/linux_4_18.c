/* Runs a command, and all that it starts, with only the system calls of Linux 4.18, which RHEL 8 has. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Every system call since has a number from this one up, on all processors. */
enum { FIRST_NEWER_CALL = 424 };
/* Likewise for the advice of madvise, and the kinds of id of waitid. */
enum { FIRST_NEWER_ADVICE = 20, FIRST_NEWER_ID_TYPE = 3 };

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE_FROM(least, error) \
    BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, least, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define REFUSE_ARGUMENT_FROM(call, index, least) \
    LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3), LOAD(args[index]), REFUSE_FROM(least, EINVAL)

int main(int argc, char **argv)
{
    struct sock_filter filter[] = {LOAD(nr), REFUSE_FROM(FIRST_NEWER_CALL, ENOSYS),
                                   REFUSE_ARGUMENT_FROM(SYS_madvise, 2, FIRST_NEWER_ADVICE),
                                   REFUSE_ARGUMENT_FROM(SYS_waitid, 0, FIRST_NEWER_ID_TYPE),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {.len = sizeof filter / sizeof *filter, .filter = filter};
    if (argc > 1 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        execvp(argv[1], argv + 1);
    perror("linux_4_18");
    return 1;
}
