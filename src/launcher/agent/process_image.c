#include "launcher/agent/process_image.h"

#include "base/memory.h"
#include "launcher/common/text.h"

#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

struct process_image {
    pid_t pid;
    Dwfl *modules;
    char program[PATH_MAX];
    int memory;                               /* /proc/PID/mem, or -1 until a stack is unwound */
    const struct thread_registers *registers; /* of the thread that is being unwound */
};

/* The process may see other files than the agent does, and its program may have been rebuilt since it
 * started. Returns -1 for what is no regular file: a mapping can be of a device. */
static int open_mapped_file(const struct process_image *image, const char *path)
{
    char *link = strcmp(path, image->program) == 0 ? text_format("/proc/%d/exe", (int)image->pid)
                                                   : text_format("/proc/%d/root%s", (int)image->pid, path);
    struct stat status;
    bool is_regular = path[0] == '/' && stat(link, &status) == 0 && S_ISREG(status.st_mode);
    int descriptor = is_regular ? open(link, O_RDONLY | O_CLOEXEC) : -1;
    free(link);
    return descriptor;
}

/* libdw's own function would attach to the process to read its vDSO, and so send it SIGSTOP. That of this
 * process is the same. */
static int find_elf(Dwfl_Module *module, void **image, const char *name, UNUSED Dwarf_Addr base,
                    UNUSED char **file_name, Elf **elf)
{
    if (!text_after(name, "[vdso"))
        return open_mapped_file(*image, name);
    Dwarf_Addr start, end;
    dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
    char *own = (char *)getauxval(AT_SYSINFO_EHDR);
    *elf = own ? elf_memory(own, end - start) : NULL;
    return -1;
}

/* Unwinding needs only .eh_frame. source_location.c reads the rest, once for all processes. */
static int find_no_debug_file(UNUSED Dwfl_Module *module, UNUSED void **image, UNUSED const char *name,
                              UNUSED Dwarf_Addr base, UNUSED const char *file_name, UNUSED const char *link,
                              UNUSED GElf_Word checksum, UNUSED char **debug_file_name)
{
    return -1;
}

static int adopt_module(UNUSED Dwfl_Module *module, void **owner, UNUSED const char *name,
                        UNUSED Dwarf_Addr start, void *image)
{
    *owner = image;
    return DWARF_CB_OK;
}

int process_image_open(pid_t pid, struct process_image **result)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf, .find_debuginfo = find_no_debug_file};
    Dwfl *modules = dwfl_begin(&callbacks);
    if (!modules)
        return ENOMEM;
    int error = dwfl_linux_proc_report(modules, pid);
    if (error || dwfl_report_end(modules, NULL, NULL) != 0) {
        dwfl_end(modules);
        return error > 0 ? error : ENOEXEC;
    }
    struct process_image *image = memory_allocate(sizeof *image);
    *image = (struct process_image){.pid = pid, .modules = modules, .memory = -1};
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", (int)pid);
    if (readlink(link, image->program, sizeof image->program - 1) < 0)
        image->program[0] = '\0';
    dwfl_getmodules(modules, adopt_module, image, 0);
    *result = image;
    return 0;
}

void process_image_close(struct process_image *image)
{
    dwfl_end(image->modules);
    if (image->memory >= 0)
        close(image->memory);
    free(image);
}

const struct object_file *process_image_find_file(struct process_image *image, uint64_t address,
                                                  uint64_t *offset)
{
    Dwfl_Module *module = dwfl_addrmodule(image->modules, address);
    if (!module)
        return NULL;
    Dwarf_Addr start, end;
    const char *path = dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
    if (address < start || address >= end)
        return NULL;
    *offset = address - start;
    if (text_after(path, "[vdso"))
        path = "[vdso]"; /* without the pid */
    const struct object_file *file = source_location_find_file(path);
    return file
               ? file
               : source_location_add_file(path, open_mapped_file(image, path), !strcmp(path, image->program));
}

static pid_t list_no_threads(UNUSED Dwfl *modules, UNUSED void *image, UNUSED void **thread_argument)
{
    return 0;
}

static bool get_thread(UNUSED Dwfl *modules, UNUSED pid_t thread, void *image, void **thread_argument)
{
    *thread_argument = image;
    return true;
}

static bool read_word(UNUSED Dwfl *modules, Dwarf_Addr address, Dwarf_Word *word, void *argument)
{
    const struct process_image *image = argument;
    return pread(image->memory, word, sizeof *word, (off_t)address) == sizeof *word;
}

static bool set_registers(Dwfl_Thread *thread, void *argument)
{
    const struct thread_registers *registers = ((const struct process_image *)argument)->registers;
    dwfl_thread_state_register_pc(thread, registers->program_counter);
    if (registers->has_only_stack_pointer)
        return dwfl_thread_state_registers(thread, DWARF_STACK_POINTER, 1,
                                           &registers->general[DWARF_STACK_POINTER]);
    return dwfl_thread_state_registers(thread, 0, DWARF_REGISTER_COUNT, registers->general);
}

static int attach(struct process_image *image)
{
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = list_no_threads,
                                                    .get_thread = get_thread,
                                                    .memory_read = read_word,
                                                    .set_initial_registers = set_registers};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", (int)image->pid);
    image->memory = open(path, O_RDONLY | O_CLOEXEC);
    if (image->memory < 0)
        return errno;
    return dwfl_attach_state(image->modules, NULL, image->pid, &callbacks, image) ? 0 : ENOEXEC;
}

static int add_frame(Dwfl_Frame *frame, void *argument)
{
    struct call_stack *stack = argument;
    Dwarf_Addr address;
    bool is_interrupted; /* if not, the address is that after a call */
    if (stack->count == CALL_STACK_MAX_FRAMES || !dwfl_frame_pc(frame, &address, &is_interrupted))
        return DWARF_CB_ABORT;
    stack->addresses[stack->count++] = is_interrupted ? address : address - 1;
    return DWARF_CB_OK;
}

int process_image_unwind(struct process_image *image, pid_t thread, const struct thread_registers *registers,
                         struct call_stack *stack)
{
    int error = image->memory < 0 ? attach(image) : 0;
    if (error)
        return error;
    image->registers = registers;
    stack->count = 0;
    /* To libdw, a frame pointer that is not known looks like the end of the stack. */
    stack->is_complete = dwfl_getthread_frames(image->modules, thread, add_frame, stack) == 0 &&
                         !registers->has_only_stack_pointer;
    return stack->count ? 0 : ENOEXEC;
}
