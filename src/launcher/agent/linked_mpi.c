#include "launcher/agent/linked_mpi.h"

#include "base/memory.h"
#include "launcher/agent/script_interpreter.h"
#include "launcher/common/process_setup.h"
#include "launcher/common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The agent sends no heartbeats meanwhile, and the libraries may lie on a slow file system. */
enum { LOADER_LIMIT_SECONDS = 2 };

const char *const mpich_library_names[] = {"libmpi.so.12", "libmpifort.so.12", "libmpich.so.12",
                                           "libmpichfort.so.12", NULL};

/* What a file's own headers say. */
struct elf_summary {
    enum linked_mpi needs;
    bool has_search_path; /* an RPATH or a RUNPATH */
    char *loader;         /* NULL if it has none; the caller frees it */
};

static bool is_mpich_library(const char *name)
{
    for (const char *const *each = mpich_library_names; *each; each++)
        if (strcmp(name, *each) == 0)
            return true;
    return false;
}

static void read_dynamic_section(Elf *elf, Elf_Scn *section, size_t strings, struct elf_summary *summary)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH)
            summary->has_search_path = true;
        const char *name = entry.d_tag == DT_NEEDED ? elf_strptr(elf, strings, entry.d_un.d_val) : NULL;
        if (name && is_mpich_library(name))
            summary->needs = LINKED_TO_MPICH;
        else if (name && text_after(name, "libmpi_abi.so") && summary->needs == LINKED_TO_UNKNOWN)
            summary->needs = LINKED_TO_EXEUNT;
        else if (name && strcmp(name, "libmpi.so.40") == 0 && summary->needs == LINKED_TO_UNKNOWN)
            summary->needs = LINKED_TO_OPEN_MPI;
    }
}

static char *read_loader(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_INTERP)
            continue;
        Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE);
        return data && memchr(data->d_buf, '\0', data->d_size) ? memory_copy_string(data->d_buf) : NULL;
    }
    return NULL;
}

/* Empty for what is not an ELF file, or cannot be read. */
static struct elf_summary summarize(const char *path)
{
    struct elf_summary summary = {.needs = LINKED_TO_UNKNOWN};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return summary;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC)
            read_dynamic_section(elf, section, header.sh_link, &summary);
    }
    summary.loader = read_loader(elf);
    elf_end(elf);
    close(descriptor);
    return summary;
}

static _Noreturn void exec_loader(char *const command[], char *const environment[], int output, pid_t parent)
{
    process_setup_child(parent);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    signal(SIGALRM, SIG_DFL);
    alarm(LOADER_LIMIT_SECONDS);
    execve(command[0], command, environment);
    _exit(EXIT_FAILURE);
}

/* Each line of the loader's list is a tab, the name of a library, a space, and where it is. */
static enum linked_mpi read_library_list(FILE *list)
{
    enum linked_mpi found = LINKED_TO_UNKNOWN;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, list) > 0;) {
        line[strcspn(line, " ")] = '\0';
        if (is_mpich_library(line + 1))
            found = LINKED_TO_MPICH;
    }
    free(line);
    return found;
}

/* As ldd does, for a program that gets MPI through another library, such as PETSc. */
static enum linked_mpi ask_loader(char *loader, const char *program, const struct string_list *environment)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return LINKED_TO_UNKNOWN;
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        exec_loader((char *[]){loader, "--list", (char *)program, NULL}, environment->items, ends[1], parent);
    close(ends[1]);
    FILE *list = fdopen(ends[0], "r");
    enum linked_mpi found = list ? read_library_list(list) : LINKED_TO_UNKNOWN;
    if (list)
        fclose(list);
    else
        close(ends[0]);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return found;
}

/* A package may have a module for each of several ABIs, and choose among them by itself. */
static enum linked_mpi find_for_python(const char *program, const char *name)
{
    char *folder = text_format("%.*s", (int)(name - program), program);
    /* glob would take a bracket in the folder's name for a pattern. */
    char *pattern = strpbrk(folder, "[*?\\")
                        ? NULL
                        : text_format("%s../lib/python*/site-packages/mpi4py/MPI.*so", folder);
    glob_t modules = {0};
    bool all_need_mpich = pattern && glob(pattern, 0, NULL, &modules) == 0;
    for (size_t i = 0; all_need_mpich && i < modules.gl_pathc; i++) {
        struct elf_summary module = summarize(modules.gl_pathv[i]);
        all_need_mpich = module.needs == LINKED_TO_MPICH;
        free(module.loader);
    }
    globfree(&modules);
    free(pattern);
    free(folder);
    return all_need_mpich ? LINKED_TO_MPICH : LINKED_TO_UNKNOWN;
}

static enum linked_mpi find_for_script(const char *script, const struct string_list *environment)
{
    char *interpreter = script_interpreter_find(script, environment);
    const char *name = interpreter ? strrchr(interpreter, '/') + 1 : "";
    enum linked_mpi found =
        text_after(name, "python") ? find_for_python(interpreter, name) : LINKED_TO_UNKNOWN;
    free(interpreter);
    return found;
}

enum linked_mpi linked_mpi_find(const char *program, const struct string_list *environment)
{
    struct elf_summary summary = summarize(program);
    enum linked_mpi found = summary.needs;
    const char *name = strrchr(program, '/') + 1;
    if (found == LINKED_TO_UNKNOWN && !summary.loader)
        found = find_for_script(program, environment);
    if (found == LINKED_TO_UNKNOWN && text_after(name, "python"))
        found = find_for_python(program, name);
    /* Other programs are spared the time. They find their libraries through LD_LIBRARY_PATH, which leads to
     * the translation in any case. */
    else if (found == LINKED_TO_UNKNOWN && summary.has_search_path && summary.loader)
        found = ask_loader(summary.loader, program, environment);
    free(summary.loader);
    return found;
}
