/* Links on FI_EP_RDM. All share one endpoint, which stays open and only ever touches the transport's own
 * memory. The provider connects by itself, and may lose packets without a word. Nothing shows that a peer has
 * died, and it is fenced by forgetting its token. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

extern const struct link_operations rdm_link_operations;
