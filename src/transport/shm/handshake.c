#include "transport/shm/handshake.h"

#include "transport/shm/segment_layout.h"

#include <string.h>

/* Of the handshake and the segment. It is a part of the address, so other versions refuse the connection. */
enum { SHM_VERSION = 2 };

struct shm_address shm_address_of(struct process_id id, const struct world_key *key)
{
    const uint64_t words[] = {SHM_VERSION, id.world, id.rank};
    struct shm_address address;
    crypto_generichash((unsigned char *)&address, sizeof address, (const unsigned char *)words, sizeof words,
                       key->bytes, sizeof key->bytes);
    return address;
}

socklen_t shm_address_name(const struct shm_address *address, enum shm_socket socket,
                           struct sockaddr_un *name)
{
    static const char prefix[] = "\0exeunt-";
    const size_t bytes = sizeof address->listener_name;
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(name->sun_path, prefix, sizeof prefix - 1);
    sodium_bin2hex(name->sun_path + sizeof prefix - 1, 2 * bytes + 1,
                   socket == SHM_LISTENER ? address->listener_name : address->wakeup_name, bytes);
    return offsetof(struct sockaddr_un, sun_path) + sizeof prefix - 1 + 2 * bytes;
}

static void prove(const struct shm_handshake *handshake, const struct shm_address *receiver,
                  unsigned char *proof)
{
    crypto_generichash(proof, sizeof handshake->proof, (const unsigned char *)handshake,
                       offsetof(struct shm_handshake, proof), receiver->key, sizeof receiver->key);
}

void shm_handshake_sign(struct shm_handshake *handshake, const struct shm_address *receiver)
{
    prove(handshake, receiver, handshake->proof);
}

bool shm_handshake_is_valid(const struct shm_handshake *handshake, struct process_id self,
                            const struct shm_address *own_address)
{
    unsigned char proof[sizeof handshake->proof];
    prove(handshake, own_address, proof);
    if (sodium_memcmp(proof, handshake->proof, sizeof proof) != 0)
        return false;
    return process_id_equal(handshake->to, self) && handshake->capacity <= MAX_CAPACITY &&
           handshake->index < handshake->capacity &&
           handshake->first_cell < segment_cell_count(handshake->capacity);
}
