/* exeunt-info prints what a bug report needs: the version, the build, the host, its providers and the
 * settings. It goes on after a problem, since that is when it is run. */
#include "base/listen_address.h"
#include "base/settings.h"
#include "base/termination.h"
#include "generated/build_facts.h"
#include "transport/channel.h"
#include "transport/ofi/libfabric_loader.h"
#include "transport/ofi/provider_list.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

PRINTF_LIKE(2) static void print_item(const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("  %-26s ", label);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

static void print_build(void)
{
    printf("Exeunt %s (MPI %d.%d, standard ABI %d.%d)\n\nBuild\n", EXEUNT_VERSION, MPI_VERSION,
           MPI_SUBVERSION, MPI_ABI_VERSION, MPI_ABI_SUBVERSION);
    char *path = realpath("/proc/self/exe", NULL);
    print_item("program", "%s", path ? path : strerror(errno));
    free(path);
    print_item("type", "%s", BUILD_TYPE);
    print_item("C compiler", "%s", BUILD_C_COMPILER);
    print_item("C flags", "%s", BUILD_C_FLAGS);
    print_item("Fortran compiler", "%s", BUILD_FORTRAN_COMPILER);
    print_item("built with", "%s", BUILD_LIBRARIES);
}

static void print_host(void)
{
    struct utsname system = {0};
    uname(&system);
    puts("\nHost");
    print_item("name", "%s", system.nodename);
    print_item("system", "%s %s %s, glibc %s", system.sysname, system.release, system.machine,
               gnu_get_libc_version());
    print_item("processors", "%ld", sysconf(_SC_NPROCESSORS_ONLN));
}

static void print_provider(const struct provider_kind *kind, const char *address)
{
    char problem[TRANSPORT_PROBLEM_BYTES] = "";
    struct provider_offer offer;
    if (provider_list(kind->name, &address, 1, &offer, 1, problem) == 0)
        print_item(kind->name, "not found: %s", problem);
    else
        print_item(kind->name, "found on %s%s", offer.device,
                   provider_is_eligible(kind, settings.provider) ? "" : "; used only with --provider");
}

static void print_providers(void)
{
    char address[ADDRESS_TEXT_BYTES];
    puts("\nProviders");
    int error = listen_address_choose(settings.interface, address);
    if (error) {
        print_item("address", "none: %s", error == ENODEV ? "no interface matches" : strerror(error));
        return;
    }
    print_item("address", "%s", address);
    for (size_t i = 0; i < provider_kind_count; i++)
        print_provider(&provider_kinds[i], address);
    if (libfabric.version)
        print_item("libfabric", "%u.%u", FI_MAJOR(libfabric.version()), FI_MINOR(libfabric.version()));
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "FI_", strlen("FI_")) == 0)
            print_item("variable", "%s", *variable);
}

static void print_settings(void)
{
    puts("\nSettings");
    for (const struct setting *setting = setting_table; setting < setting_table + setting_count; setting++) {
        /* The variable is shown as it is, also when it is wrong or comes after one that is. */
        const char *given = getenv(setting->variable);
        const char *text = given && given[0] ? given : setting_text(setting);
        if (strcmp(text, setting->default_text) == 0)
            print_item(setting->variable, "%s", text[0] ? text : "(none)");
        else
            print_item(setting->variable, "%s (default: %s)", text,
                       setting->default_text[0] ? setting->default_text : "none");
    }
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        bool asks_for_help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
        fputs("usage: exeunt-info\n\nPrints Exeunt's version, build, providers and settings, for a bug "
              "report.\n",
              asks_for_help ? stdout : stderr);
        return asks_for_help ? EXIT_SUCCESS : STATUS_USAGE;
    }
    char problem[SETTINGS_PROBLEM_BYTES];
    bool are_settings_valid = settings_load(problem);
    print_build();
    print_host();
    print_providers();
    print_settings();
    if (fflush(stdout) != 0) {
        perror("exeunt-info: cannot write");
        return EXIT_FAILURE;
    }
    if (are_settings_valid)
        return EXIT_SUCCESS;
    fprintf(stderr, "exeunt-info: %s\n", problem);
    return STATUS_USAGE;
}
