#include "launcher/agent/source_location.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "launcher/common/text.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <unistd.h>
#include <uthash.h>

struct known_location {
    uint64_t offset;
    char *text;
    UT_hash_handle hh;
};

struct known_file {
    struct object_file file;
    char *path;
    Dwfl *session;
    Dwfl_Module *module; /* NULL if it cannot be read */
    struct known_location *locations;
    UT_hash_handle hh;
};

static struct known_file *files;

static const char *without_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const struct object_file *source_location_find_file(const char *path)
{
    struct known_file *known;
    HASH_FIND_STR(files, path, known);
    return known ? &known->file : NULL;
}

const struct object_file *source_location_add_file(const char *path, int descriptor, bool is_program)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    /* With it, libdw would download debug information, and keep it in files. */
    unsetenv("DEBUGINFOD_URLS");
    struct known_file *known = memory_allocate(sizeof *known);
    *known = (struct known_file){.path = memory_copy_string(path), .session = dwfl_begin(&callbacks)};
    known->file = (struct object_file){.name = without_folder(known->path), .is_program = is_program};
    if (descriptor >= 0 && known->session) {
        known->module = dwfl_report_elf(known->session, path, path, descriptor, 0, true);
        dwfl_report_end(known->session, NULL, NULL);
    }
    if (descriptor >= 0 && !known->module)
        close(descriptor);
    HASH_ADD_KEYPTR(hh, files, known->path, strlen(known->path), known);
    return &known->file;
}

/* mpiexec does not need the C++ library, but a host that runs a C++ program has it. */
static char *demangle(const char *symbol)
{
    void *library = text_after(symbol, "_Z") ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    char *(*function)(const char *, char *, size_t *, int *) =
        library ? dlsym(library, "__cxa_demangle") : NULL;
    int status;
    char *name = function ? function(symbol, NULL, NULL, &status) : NULL;
    /* A symbol may end with its version, as in "pause@@GLIBC_2.2.5". */
    return name ? name : text_format("%.*s", (int)strcspn(symbol, "@"), symbol);
}

/* dwfl_module_addrdie needs the table .debug_aranges, which clang does not write. */
static Dwarf_Die *find_compilation_unit(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = dwfl_module_nextcu(module, NULL, bias); unit; unit = dwfl_module_nextcu(module, unit, bias))
        if (dwarf_haspc(unit, address - *bias) > 0)
            return unit;
    return NULL;
}

/* The line of inlined code is in another function than the symbol names. NULL if the code is not inlined. */
static const char *find_inlined_function(Dwarf_Die *unit, Dwarf_Addr address)
{
    Dwarf_Die *scopes = NULL;
    int count = dwarf_getscopes(unit, address, &scopes);
    const char *name = NULL;
    for (int i = 0; i < count && !name; i++)
        if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine)
            name = dwarf_diename(&scopes[i]);
    if (count > 0)
        free(scopes);
    return name;
}

/* NULL if the debug information has no line for it. */
static char *describe_line(Dwfl_Module *module, Dwarf_Addr address, const char *function)
{
    Dwarf_Addr bias;
    Dwarf_Die *unit = find_compilation_unit(module, address, &bias);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    const char *source = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
    int number = 0;
    if (!source || dwarf_lineno(line, &number) != 0 || number <= 0)
        return NULL;
    const char *inlined = find_inlined_function(unit, address - bias);
    if (inlined)
        return text_format("%s (inlined in %s) at %s:%d", inlined, function, without_folder(source), number);
    return text_format("%s at %s:%d", function, without_folder(source), number);
}

static char *describe(const struct known_file *known, uint64_t offset)
{
    if (!known->module)
        return text_format("%s+0x%" PRIx64, known->file.name, offset);
    Dwarf_Addr start;
    dwfl_module_info(known->module, NULL, &start, NULL, NULL, NULL, NULL, NULL);
    Dwarf_Addr address = start + offset; /* as addr2line takes it */
    const char *symbol = dwfl_module_addrname(known->module, address);
    if (!symbol)
        return text_format("%s+0x%" PRIx64, known->file.name, address);
    char *function = demangle(symbol);
    char *text = describe_line(known->module, address, function);
    if (!text)
        text = text_format("%s in %s+0x%" PRIx64, function, known->file.name, address);
    free(function);
    return text;
}

const char *source_location_describe(const struct object_file *file, uint64_t offset)
{
    if (!file)
        return "code that is in no file";
    struct known_file *known = container_of(file, struct known_file, file);
    struct known_location *location;
    HASH_FIND(hh, known->locations, &offset, sizeof offset, location);
    if (!location) {
        location = memory_allocate(sizeof *location);
        *location = (struct known_location){.offset = offset, .text = describe(known, offset)};
        HASH_ADD(hh, known->locations, offset, sizeof location->offset, location);
    }
    return location->text;
}
