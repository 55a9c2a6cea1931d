#include "transport/shm/handshake.h"

#include "transport/shm/segment_layout.h"

#include <string.h>

enum { SHM_HANDSHAKE_VERSION = 1 };

socklen_t shm_handshake_address(struct process_id id, const struct world_key *key,
                                struct sockaddr_un *address)
{
    static const char prefix[] = "\0exeunt-";
    unsigned char digest[16];
    crypto_generichash(digest, sizeof digest, (const unsigned char *)&id, sizeof id, key->bytes,
                       sizeof key->bytes);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path, prefix, sizeof prefix - 1);
    sodium_bin2hex(address->sun_path + sizeof prefix - 1, 2 * sizeof digest + 1, digest, sizeof digest);
    return offsetof(struct sockaddr_un, sun_path) + sizeof prefix - 1 + 2 * sizeof digest;
}

static void prove(const struct shm_handshake *handshake, const struct world_key *key, unsigned char *proof)
{
    crypto_generichash(proof, sizeof handshake->proof, (const unsigned char *)handshake,
                       offsetof(struct shm_handshake, proof), key->bytes, sizeof key->bytes);
}

struct shm_handshake shm_handshake_make(struct process_id from, struct process_id to,
                                        const struct world_key *key, uint32_t bulk_size)
{
    struct shm_handshake handshake = {
        .version = SHM_HANDSHAKE_VERSION, .bulk_size = bulk_size, .from = from, .to = to};
    prove(&handshake, key, handshake.proof);
    return handshake;
}

bool shm_handshake_is_valid(const struct shm_handshake *handshake, struct process_id self,
                            const struct world_key *key)
{
    unsigned char proof[sizeof handshake->proof];
    prove(handshake, key, proof);
    if (sodium_memcmp(proof, handshake->proof, sizeof proof) != 0)
        return false;
    uint32_t size = handshake->bulk_size;
    bool is_known_size = size == LARGE_BULK || size == OVERSUBSCRIBED_BULK || size == SMALL_BULK;
    return handshake->version == SHM_HANDSHAKE_VERSION && process_id_equal(handshake->to, self) &&
           is_known_size;
}
