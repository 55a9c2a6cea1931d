#include "transport/ofi/handshake.h"

#include <sodium.h>
#include <string.h>

/* The purpose keeps one proof from standing in for another, or for another use of the world's key. */
static void prove(const char *purpose, const struct handshake *handshake, const struct ofi_request *request,
                  uint8_t *proof)
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, handshake->key.bytes, sizeof handshake->key.bytes, HANDSHAKE_PROOF_BYTES);
    crypto_generichash_update(&state, (const uint8_t *)purpose, strlen(purpose) + 1);
    crypto_generichash_update(&state, (const uint8_t *)request, offsetof(struct ofi_request, proof));
    crypto_generichash_update(&state, (const uint8_t *)&handshake->listener, sizeof handshake->listener);
    crypto_generichash_final(&state, proof, HANDSHAKE_PROOF_BYTES);
}

static const char request_purpose[] = "exeunt fabric greeting";
static const char acceptance_purpose[] = "exeunt fabric welcome";
static const char token_purpose[] = "exeunt fabric token";

static bool is_authentic(const struct handshake *handshake, const struct ofi_request *request)
{
    uint8_t proof[HANDSHAKE_PROOF_BYTES];
    prove(request_purpose, handshake, request, proof);
    return sodium_memcmp(proof, request->proof, sizeof proof) == 0;
}

static void derive_token(struct handshake *handshake)
{
    uint8_t proof[HANDSHAKE_PROOF_BYTES];
    prove(token_purpose, handshake,
          &(struct ofi_request){.nonce = handshake->nonce, .connector = handshake->connector}, proof);
    memcpy(&handshake->token, proof, sizeof handshake->token);
}

void handshake_begin(struct handshake *handshake, struct process_id connector, struct process_id listener,
                     const struct world_key *key)
{
    *handshake =
        (struct handshake){.connector = connector, .listener = listener, .key = *key, .is_connector = true};
    randombytes_buf(&handshake->nonce, sizeof handshake->nonce);
    derive_token(handshake);
}

void handshake_make_request(struct handshake *handshake, bool was_accepted, struct ofi_request *request)
{
    enum request_kind connectors_kind = was_accepted ? REQUEST_FROM_CONNECTOR : REQUEST_NEW;
    *request = (struct ofi_request){.version = HANDSHAKE_VERSION,
                                    .kind = handshake->is_connector ? connectors_kind : REQUEST_FROM_LISTENER,
                                    .admitted_before = handshake->admitted_before,
                                    .nonce = handshake->nonce,
                                    .connector = handshake->connector,
                                    .attempt = ++handshake->own_attempts};
    prove(request_purpose, handshake, request, request->proof);
    handshake_make_acceptance(handshake, request, &handshake->expected);
}

void handshake_make_acceptance(const struct handshake *handshake, const struct ofi_request *request,
                               struct ofi_acceptance *acceptance)
{
    prove(acceptance_purpose, handshake, request, acceptance->proof);
}

bool handshake_is_acceptance(const struct handshake *handshake, const void *bytes, size_t length)
{
    return length >= sizeof handshake->expected &&
           sodium_memcmp(&handshake->expected, bytes, sizeof handshake->expected) == 0;
}

enum refusal_reason handshake_read_refusal(struct handshake *handshake, const void *bytes, size_t length)
{
    struct ofi_refusal refusal;
    if (!bytes || length < sizeof refusal)
        return REFUSAL_NONE;
    memcpy(&refusal, bytes, sizeof refusal);
    if (refusal.reason == REFUSAL_FINAL || refusal.reason == REFUSAL_CROSSED)
        return refusal.reason;
    if (refusal.reason != REFUSAL_STALE || refusal.admitted <= handshake->admitted_before)
        return REFUSAL_NONE;
    handshake->admitted_before = refusal.admitted;
    return REFUSAL_STALE;
}

bool handshake_parse_request(const void *bytes, size_t length, struct ofi_request *request)
{
    if (length < REQUEST_BYTES)
        return false;
    memcpy(request, bytes, REQUEST_BYTES);
    return request->version == HANDSHAKE_VERSION;
}

enum admission handshake_admit(struct ofi_acceptor *acceptor, const struct ofi_request *request,
                               struct handshake *handshake)
{
    *handshake = (struct handshake){.connector = request->connector,
                                    .listener = acceptor->self,
                                    .key = acceptor->key,
                                    .nonce = request->nonce,
                                    .peer_attempts = request->attempt};
    if (!is_authentic(handshake, request) || request->kind != REQUEST_NEW ||
        request->admitted_before > acceptor->admitted)
        return ADMISSION_DENIED;
    derive_token(handshake);
    if (acceptor->admitted - request->admitted_before > HANDSHAKE_NONCES_KEPT)
        return ADMISSION_STALE;
    for (uint32_t i = request->admitted_before; i < acceptor->admitted; i++)
        if (acceptor->nonces[i % HANDSHAKE_NONCES_KEPT] == request->nonce)
            return ADMISSION_DENIED;
    acceptor->nonces[acceptor->admitted++ % HANDSHAKE_NONCES_KEPT] = request->nonce;
    return ADMISSION_GRANTED;
}

bool handshake_admit_again(struct handshake *handshake, const struct ofi_request *request)
{
    bool is_from_other_end = (request->kind == REQUEST_FROM_LISTENER) == handshake->is_connector;
    if (!is_authentic(handshake, request) || !is_from_other_end ||
        request->attempt <= handshake->peer_attempts)
        return false;
    handshake->peer_attempts = request->attempt;
    return true;
}

void handshake_forget_key(struct world_key *key)
{
    sodium_memzero(key, sizeof *key);
}
