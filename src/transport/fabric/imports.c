/* A library calls an imported function through a slot that the dynamic linker has filled in. The library's
 * relocations say which slot is for which name; see elf(5). */
#include "transport/fabric/imports.h"

#include "base/compiler.h"

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct library {
    uintptr_t known_address, base;
    const Elf64_Dyn *dynamic;
    uintptr_t read_only_start, read_only_end; /* of what was made read-only after relocation */
};

static int describe_if_wanted(struct dl_phdr_info *object, UNUSED size_t size, void *argument)
{
    struct library *wanted = argument;
    struct library library = {.base = object->dlpi_addr};
    bool is_wanted = false;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = library.base + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && start <= wanted->known_address && wanted->known_address < end)
            is_wanted = true;
        if (segment->p_type == PT_DYNAMIC)
            library.dynamic = (const Elf64_Dyn *)start;
        if (segment->p_type == PT_GNU_RELRO) {
            library.read_only_start = start;
            library.read_only_end = end;
        }
    }
    if (is_wanted)
        *wanted = library;
    return is_wanted;
}

static uintptr_t dynamic_value(const struct library *library, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = library->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* On most processors the dynamic linker has already added the base. */
static const void *dynamic_table(const struct library *library, Elf64_Sxword tag)
{
    uintptr_t value = dynamic_value(library, tag);
    return (const void *)(value < library->base ? library->base + value : value);
}

static void write_slot(const struct library *library, uintptr_t slot, void (*replacement)(void))
{
    uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    void *page = (void *)(slot / page_bytes * page_bytes);
    /* The dynamic linker protects whole pages only, and leaves a last partial one writable. */
    bool is_read_only =
        library->read_only_start <= slot && slot < library->read_only_end / page_bytes * page_bytes;
    if (is_read_only && mprotect(page, page_bytes, PROT_READ | PROT_WRITE) != 0)
        return;
    memcpy((void *)slot, &replacement, sizeof replacement);
    if (is_read_only)
        mprotect(page, page_bytes, PROT_READ);
}

static void replace_in(const struct library *library, Elf64_Sxword table_tag, Elf64_Sxword size_tag,
                       const char *name, void (*replacement)(void))
{
    const Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    const Elf64_Rela *relocations = dynamic_table(library, table_tag);
    for (size_t i = 0; i < dynamic_value(library, size_tag) / sizeof *relocations; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (symbol->st_shndx == SHN_UNDEF && strcmp(names + symbol->st_name, name) == 0)
            write_slot(library, library->base + relocations[i].r_offset, replacement);
    }
}

void imports_replace(const void *address, const char *name, void (*replacement)(void))
{
    struct library library = {.known_address = (uintptr_t)address};
    if (!dl_iterate_phdr(describe_if_wanted, &library) || !library.dynamic)
        return;
    if (dynamic_value(&library, DT_PLTREL) == DT_RELA)
        replace_in(&library, DT_JMPREL, DT_PLTRELSZ, name, replacement);
    replace_in(&library, DT_RELA, DT_RELASZ, name, replacement); /* for code compiled with -fno-plt */
}
