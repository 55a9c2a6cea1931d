#include "base/program_symbols.h"

#include "base/compiler.h"

#include <link.h>
#include <string.h>

struct string_table {
    const char *strings;
    size_t bytes;
};

static const ElfW(Dyn) * find_dynamic_section(const struct dl_phdr_info *object)
{
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    return NULL;
}

static struct string_table find_symbol_names(const struct dl_phdr_info *object)
{
    ElfW(Addr) address = 0;
    size_t bytes = 0;
    for (const ElfW(Dyn) *entry = find_dynamic_section(object); entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB)
            address = entry->d_un.d_ptr;
        else if (entry->d_tag == DT_STRSZ)
            bytes = entry->d_un.d_val;
    }
    if (address == 0)
        return (struct string_table){0};
    /* glibc has added the base to the entry, except where the section is read-only, as in the vDSO. */
    if (address < object->dlpi_addr)
        address += object->dlpi_addr;
    return (struct string_table){.strings = (const char *)address, .bytes = bytes};
}

bool is_part_of_mpi_library(const char *path)
{
    return strstr(path, "libmpi_abi.so") || strstr(path, "libmpifort_abi.so") ||
           strstr(path, "libexeunt_mpich.so");
}

static int search_object(struct dl_phdr_info *object, UNUSED size_t size, void *text)
{
    if (is_part_of_mpi_library(object->dlpi_name))
        return false;
    struct string_table table = find_symbol_names(object);
    /* A name need not start a string: beside PMPIX_Quit, a linker stores MPIX_Quit only as the end of that.
     */
    for (size_t offset = 0; offset < table.bytes; offset += strlen(table.strings + offset) + 1)
        if (strcasestr(table.strings + offset, text))
            return true;
    return false;
}

static int read_change_count(struct dl_phdr_info *object, UNUSED size_t size, void *count)
{
    *(uint64_t *)count = object->dlpi_adds + object->dlpi_subs;
    return true; /* every object has the same */
}

bool program_has_symbol(struct symbol_search *search)
{
    uint64_t change_count = 0;
    dl_iterate_phdr(read_change_count, &change_count);
    if (change_count != search->change_count) {
        search->change_count = change_count;
        search->is_found = dl_iterate_phdr(search_object, (void *)search->text) != 0;
    }
    return search->is_found;
}
