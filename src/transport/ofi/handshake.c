#include "transport/ofi/handshake.h"

#include <sodium.h>
#include <string.h>

/* The purpose keeps one proof from standing in for the other, or for another use of the world's key. */
static void prove(const char *purpose, const struct ofi_request *request, struct process_id target,
                  const struct world_key *key, uint8_t *proof)
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, key->bytes, sizeof key->bytes, HANDSHAKE_PROOF_BYTES);
    crypto_generichash_update(&state, (const uint8_t *)purpose, strlen(purpose) + 1);
    crypto_generichash_update(&state, (const uint8_t *)request, offsetof(struct ofi_request, proof));
    crypto_generichash_update(&state, (const uint8_t *)&target, sizeof target);
    crypto_generichash_final(&state, proof, HANDSHAKE_PROOF_BYTES);
}

static const char request_purpose[] = "exeunt fabric greeting";
static const char acceptance_purpose[] = "exeunt fabric welcome";

void handshake_make_request(struct process_id connector, struct process_id target,
                            const struct world_key *key, uint32_t admitted_before,
                            struct ofi_request *request, struct ofi_acceptance *expected)
{
    *request = (struct ofi_request){
        .version = HANDSHAKE_VERSION, .admitted_before = admitted_before, .connector = connector};
    randombytes_buf(&request->nonce, sizeof request->nonce);
    prove(request_purpose, request, target, key, request->proof);
    prove(acceptance_purpose, request, target, key, expected->proof);
}

bool handshake_is_acceptance(const struct ofi_acceptance *expected, const void *bytes, size_t length)
{
    return length >= sizeof *expected && sodium_memcmp(expected, bytes, sizeof *expected) == 0;
}

bool handshake_read_refusal(const void *bytes, size_t length, uint32_t *admitted_before)
{
    struct ofi_refusal refusal;
    if (length < sizeof refusal)
        return false;
    memcpy(&refusal, bytes, sizeof refusal);
    if (refusal.admitted <= *admitted_before)
        return false;
    *admitted_before = refusal.admitted;
    return true;
}

enum admission handshake_admit(struct ofi_acceptor *acceptor, const void *bytes, size_t length,
                               struct process_id *connector, struct ofi_acceptance *acceptance)
{
    struct ofi_request request;
    if (length < sizeof request)
        return ADMISSION_DENIED;
    memcpy(&request, bytes, sizeof request);
    uint8_t proof[HANDSHAKE_PROOF_BYTES];
    prove(request_purpose, &request, acceptor->self, &acceptor->key, proof);
    if (sodium_memcmp(proof, request.proof, sizeof proof) != 0 || request.version != HANDSHAKE_VERSION)
        return ADMISSION_DENIED;
    if (request.admitted_before > acceptor->admitted)
        return ADMISSION_DENIED;
    if (acceptor->admitted - request.admitted_before > HANDSHAKE_NONCES_KEPT)
        return ADMISSION_STALE;
    for (uint32_t i = request.admitted_before; i < acceptor->admitted; i++)
        if (acceptor->nonces[i % HANDSHAKE_NONCES_KEPT] == request.nonce)
            return ADMISSION_DENIED;
    acceptor->nonces[acceptor->admitted++ % HANDSHAKE_NONCES_KEPT] = request.nonce;

    *connector = request.connector;
    prove(acceptance_purpose, &request, acceptor->self, &acceptor->key, acceptance->proof);
    return ADMISSION_GRANTED;
}

void handshake_forget_key(struct ofi_acceptor *acceptor)
{
    sodium_memzero(&acceptor->key, sizeof acceptor->key);
}
