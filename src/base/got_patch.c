/* A library calls an imported function through a slot that the dynamic linker has filled in. The library's
 * relocations say which slot is for which name; see elf(5). */
#include "base/got_patch.h"

#include "base/compiler.h"

#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* On these processors such a slot holds a plain address. Elsewhere it may hold a descriptor, or code. */
#if defined(__x86_64__) && defined(__LP64__)
enum { PLT_RELOCATION = R_X86_64_JUMP_SLOT, GOT_RELOCATION = R_X86_64_GLOB_DAT };
#define KNOWS_RELOCATIONS
#elif defined(__aarch64__) && defined(__LP64__)
enum { PLT_RELOCATION = R_AARCH64_JUMP_SLOT, GOT_RELOCATION = R_AARCH64_GLOB_DAT };
#define KNOWS_RELOCATIONS
#endif

#ifndef KNOWS_RELOCATIONS

bool got_patch_replace_all(UNUSED const void *address, UNUSED const struct got_patch *patches,
                           UNUSED size_t count)
{
    return false;
}

#else

struct loaded_library {
    uintptr_t known_address;
    uintptr_t base;
    const Elf64_Phdr *segments;
    int segment_count;
    uintptr_t unprotected_page; /* that is to be made read-only again, or 0 */
};

/* The segment of this type that holds the address, or NULL. */
static const Elf64_Phdr *segment_at(const struct loaded_library *library, Elf64_Word type, uintptr_t address)
{
    for (int i = 0; i < library->segment_count; i++) {
        const Elf64_Phdr *segment = &library->segments[i];
        uintptr_t start = library->base + segment->p_vaddr;
        if (segment->p_type == type && start <= address && address < start + segment->p_memsz)
            return segment;
    }
    return NULL;
}

/* Stops the iteration at the library that holds the known address. */
static int on_library(struct dl_phdr_info *object, UNUSED size_t size, void *argument)
{
    struct loaded_library *library = argument;
    library->base = object->dlpi_addr;
    library->segments = object->dlpi_phdr;
    library->segment_count = object->dlpi_phnum;
    return segment_at(library, PT_LOAD, library->known_address) != NULL;
}

/* 0 if the dynamic section has no such entry. */
static uintptr_t dynamic_value(const struct loaded_library *library, Elf64_Sxword tag)
{
    for (int i = 0; i < library->segment_count; i++) {
        if (library->segments[i].p_type != PT_DYNAMIC)
            continue;
        const Elf64_Dyn *entry = (const Elf64_Dyn *)(library->base + library->segments[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* NULL unless the table lies in the library. glibc has added the base to the entry already; musl has not. */
static const void *dynamic_table(const struct loaded_library *library, Elf64_Sxword tag)
{
    uintptr_t address = dynamic_value(library, tag);
    if (address == 0)
        return NULL;
    if (address < library->base)
        address += library->base;
    return segment_at(library, PT_LOAD, address) ? (const void *)address : NULL;
}

static void protect_again(struct loaded_library *library)
{
    if (library->unprotected_page)
        mprotect((void *)library->unprotected_page, (size_t)sysconf(_SC_PAGESIZE), PROT_READ);
    library->unprotected_page = 0;
}

static bool write_slot(struct loaded_library *library, uintptr_t slot, void (*replacement)(void))
{
    const Elf64_Phdr *segment = segment_at(library, PT_LOAD, slot);
    if (!segment || !(segment->p_flags & PF_W) || slot % sizeof replacement != 0)
        return false;

    /* After relocation the dynamic linker has made the whole pages of the RELRO segment read-only. */
    uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t page = slot / page_bytes * page_bytes;
    bool is_read_only = segment_at(library, PT_GNU_RELRO, page + page_bytes - 1) != NULL;
    if (is_read_only && page != library->unprotected_page) {
        protect_again(library);
        if (mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) != 0)
            return false;
        library->unprotected_page = page;
    }
    __atomic_store_n((uintptr_t *)slot, (uintptr_t)replacement, __ATOMIC_RELAXED);
    return true;
}

static bool replace_in(struct loaded_library *library, Elf64_Sxword table_tag, Elf64_Sxword size_tag,
                       const struct got_patch *patches, size_t patch_count)
{
    const Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    const Elf64_Rela *relocations = dynamic_table(library, table_tag);
    if (!symbols || !names || !relocations)
        return false;

    bool replaced = false;
    size_t count = dynamic_value(library, size_tag) / sizeof *relocations;
    for (const Elf64_Rela *relocation = relocations; relocation < relocations + count; relocation++) {
        Elf64_Xword type = ELF64_R_TYPE(relocation->r_info);
        if ((type != PLT_RELOCATION && type != GOT_RELOCATION) || relocation->r_addend != 0)
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
        const char *name = names + symbol->st_name;
        for (size_t i = 0; i < patch_count && symbol->st_shndx == SHN_UNDEF; i++)
            if (name[0] == patches[i].name[0] && strcmp(name, patches[i].name) == 0)
                replaced |= write_slot(library, library->base + relocation->r_offset, patches[i].replacement);
    }
    return replaced;
}

bool got_patch_replace_all(const void *address, const struct got_patch *patches, size_t count)
{
    struct loaded_library library = {.known_address = (uintptr_t)address};
    if (!dl_iterate_phdr(on_library, &library))
        return false;
    bool replaced = replace_in(&library, DT_RELA, DT_RELASZ, patches, count); /* code built with -fno-plt */
    if (dynamic_value(&library, DT_PLTREL) == DT_RELA)
        replaced |= replace_in(&library, DT_JMPREL, DT_PLTRELSZ, patches, count);
    protect_again(&library);
    return replaced;
}

#endif

bool got_patch_replace(const void *address, const char *name, void (*replacement)(void))
{
    return got_patch_replace_all(address, &(struct got_patch){name, replacement}, 1);
}
