#include "launcher/options/help.h"

#include "base/setting_table.h"
#include "launcher/options/option_table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME_WITH_ONE_DASH = 4 };

static void print_row(const struct option_row *row)
{
    const char *separator = "  ";
    for (const char *name = row->names; *name; name += strspn(name, "|")) {
        int length = (int)strcspn(name, "|");
        printf("%s%s%.*s", separator, length > LONGEST_NAME_WITH_ONE_DASH ? "--" : "-", length, name);
        separator = ", ";
        name += length;
    }
    printf(" %s\n      %s\n", row->argument ? row->argument : "", row->help);
}

static void print_settings(bool is_tuning)
{
    for (const struct setting *setting = setting_table; setting < setting_table + setting_count; setting++)
        if (setting->is_tuning == is_tuning)
            printf("  --%s %s  (%s%s%s)\n      %s\n", setting->flag,
                   setting->type == SETTING_SWITCH ? "" : setting->argument, setting->variable,
                   setting->default_text[0] ? ", default " : "", setting->default_text, setting->help);
}

void help_option_usage(UNUSED struct option_use *use)
{
    puts("usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n\n"
         "Options take one dash or two. See mpiexec(1).\n");
    for (size_t i = 0; i < option_table_count; i++)
        if (option_table[i].help)
            print_row(&option_table[i]);
    puts("\nSettings, each of which is also a variable:\n");
    print_settings(false);
    puts("\nSettings for tuning, which few jobs need:\n");
    print_settings(true);
    exit(EXIT_SUCCESS);
}

void help_option_version(UNUSED struct option_use *use)
{
    puts("mpiexec (Exeunt) " EXEUNT_VERSION);
    exit(EXIT_SUCCESS);
}
