#include "base/program_symbols.h"

#include "base/compiler.h"

#include <link.h>
#include <string.h>
#include <strings.h>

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

static int search_object(struct dl_phdr_info *object, UNUSED size_t size, void *prefix)
{
    if (strstr(object->dlpi_name, "libmpi_abi.so") || strstr(object->dlpi_name, "libmpifort_abi.so") ||
        strstr(object->dlpi_name, "libexeunt_mpich.so"))
        return false;
    struct string_table table = find_symbol_names(object);
    for (size_t offset = 0; offset < table.bytes; offset += strlen(table.strings + offset) + 1)
        if (strncasecmp(table.strings + offset, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

bool program_has_symbol(const char *prefix)
{
    return dl_iterate_phdr(search_object, (void *)prefix) != 0;
}
