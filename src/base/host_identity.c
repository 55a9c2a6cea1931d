#include "base/host_identity.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

uint64_t host_identity(const char *virtual_name)
{
    struct {
        char boot[40];
        char name[256];
        uint64_t network;
    } facts = {0};
    int boot = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    /* Clones of one virtual machine have the same boot id, so the name counts too. */
    if (boot < 0 || read(boot, facts.boot, sizeof facts.boot) < 0)
        facts.boot[0] = '\0';
    if (boot >= 0)
        close(boot);
    gethostname(facts.name, sizeof facts.name - 1);
    struct stat network;
    if (stat("/proc/self/ns/net", &network) == 0)
        facts.network = network.st_ino;

    uint64_t digest[2];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof digest);
    crypto_generichash_update(&state, (const uint8_t *)&facts, sizeof facts);
    crypto_generichash_update(&state, (const uint8_t *)virtual_name, strlen(virtual_name));
    crypto_generichash_final(&state, (uint8_t *)digest, sizeof digest);
    return digest[0] | 1; /* never 0 */
}
